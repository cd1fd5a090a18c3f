import { isUtf8 } from 'node:buffer';
import type { FastifyRequest } from 'fastify';
import { keyProblem } from '#payments';
import { InvalidInputError } from '#platform';

const USUAL_KEY = /^[\w.:-]{1,255}$/;
const QUOTED = /^"(.*)"$/;

/** The request's Idempotency-Key, which is the same key bare, quoted or in a batch's JSON. */
export function idempotencyKey(request: FastifyRequest): string | undefined {
  const header = request.headers['idempotency-key'] as string | undefined;
  if (header === undefined || USUAL_KEY.test(header)) return header;
  // Node reads headers as Latin-1, and most clients write UTF-8.
  const bytes = Buffer.from(header, 'latin1');
  const text = isUtf8(bytes) ? bytes.toString() : header;
  const key = QUOTED.exec(text)?.[1].replace(/\\(["\\])/g, '$1') ?? text;
  const problem = keyProblem(key);
  if (problem) throw new InvalidInputError(`Idempotency-Key ${problem}`);
  return key;
}
