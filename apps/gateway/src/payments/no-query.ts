import type { FastifyRequest } from 'fastify';
import { InvalidInputError } from '#platform';

/** For a route that moves money. It would otherwise overlook `?amount=5`, and take the absent amount for all. */
export function refuseQuery(request: FastifyRequest): void {
  for (const name in request.query as object) {
    throw new InvalidInputError(
      `This route takes no query parameter: send ${name.slice(0, 100)} in the JSON body`,
    );
  }
}
