import { STATUS_CODES } from 'node:http';
import type { Duplex } from 'node:stream';
import {
  type ArgumentsHost,
  Catch,
  type ExceptionFilter,
  HttpException,
  Logger,
  type Type,
} from '@nestjs/common';
import type { FastifyReply } from 'fastify';
import { type Observable, throwError } from 'rxjs';
import {
  DependencyDownError,
  BodyError,
  ConflictError,
  ForbiddenError,
  InvalidInputError,
  NotFoundError,
  TooLargeError,
  UnavailableError,
  UnprocessableError,
  type FieldError,
  MessageTooLargeError,
  Problem,
  QueueFullError,
  QueueUnavailableError,
  RedisRefusedError,
} from '#platform';

const CONTENT_TYPE = 'application/problem+json';
const logger = new Logger('Gateway');

const STATUSES: [kind: Type<Error & { code?: string; errors?: FieldError[] }>, status: number][] = [
  [InvalidInputError, 400],
  [ForbiddenError, 403],
  [NotFoundError, 404],
  [ConflictError, 409],
  [TooLargeError, 413],
  [MessageTooLargeError, 413],
  [UnprocessableError, 422],
];

/** The `code` of an error that has none of its own. Node's names of statuses change, so these are spelled out. */
const CODES: Record<number, string> = {
  400: 'invalid_request',
  401: 'unauthorized',
  403: 'forbidden',
  404: 'not_found',
  408: 'request_timeout',
  409: 'conflict',
  413: 'too_large',
  415: 'unsupported_media_type',
  422: 'unprocessable',
  429: 'rate_limited',
  431: 'too_large',
  503: 'unavailable',
};

// Fastify's own words for these leave out what to do.
const FASTIFY_DETAILS: Record<string, string> = {
  FST_ERR_CTP_INVALID_MEDIA_TYPE: 'Send the body as JSON, with "Content-Type: application/json"',
};

@Catch()
export class ProblemFilter implements ExceptionFilter {
  catch(error: unknown, host: ArgumentsHost): Observable<never> | void {
    // A hybrid application can pass its global filters on to a microservice, which must see the failure.
    if (host.getType() !== 'http') return throwError(() => error);
    sendProblem(host.switchToHttp().getResponse<FastifyReply>(), error);
  }
}

export function sendProblem(reply: FastifyReply, error: unknown): void {
  const { id, method, routeOptions } = reply.request;
  const known = asProblem(error, method);
  if (!known) logger.error('A request failed', { request_id: id, method, route: routeOptions.url, error });
  if (reply.raw.headersSent) return void reply.raw.destroy();
  const problem = known ?? new Problem(500, 'Something went wrong; the log has more under this request_id');
  void reply
    .code(problem.status)
    .removeHeader('content-disposition')
    .headers({ ...problem.headers, 'content-type': CONTENT_TYPE })
    // As bytes, to which Fastify adds no charset: this media type has none.
    .send(Buffer.from(documentOf(problem, id)));
}

/** For what Node refuses before there is a request. */
export function refuseConnection(error: NodeJS.ErrnoException, socket: Duplex): void {
  if (error.code === 'ECONNRESET' || !socket.writable) return void socket.destroy();
  const problem =
    error.code === 'HPE_HEADER_OVERFLOW'
      ? new Problem(431, 'The URL and headers are larger than 16 KiB')
      : error.code === 'ERR_HTTP_REQUEST_TIMEOUT'
        ? new Problem(408, 'The request took too long to arrive')
        : new Problem(400, `The request is not valid HTTP (${error.code})`);
  const body = documentOf(problem);
  const head = `HTTP/1.1 ${problem.status} ${STATUS_CODES[problem.status]}\r\nConnection: close`;
  socket.end(
    `${head}\r\nContent-Type: ${CONTENT_TYPE}\r\nContent-Length: ${body.length}\r\n\r\n${body}`,
    () => socket.destroy(),
  );
}

function documentOf({ status, code, message, errors }: Problem, requestId?: string): string {
  const title = STATUS_CODES[status];
  return JSON.stringify({
    type: 'about:blank',
    title,
    status,
    code: code ?? CODES[status] ?? (status < 500 ? 'invalid_request' : 'internal_error'),
    detail: message,
    errors,
    request_id: requestId,
  });
}

function asProblem(error: unknown, method: string): Problem | undefined {
  if (error instanceof Problem) return error;
  for (const [kind, status] of STATUSES) {
    if (error instanceof kind)
      return new Problem(status, error.message, { code: error.code, errors: error.errors });
  }
  if (error instanceof BodyError) {
    if (error.reason === 'busy') return retryLater(error.message, { seconds: 5 });
    return new Problem(error.reason === 'too_large' ? 413 : 408, error.message);
  }
  if (error instanceof UnavailableError)
    return retryLater(error.message, { seconds: error.retryAfterSeconds, code: error.code });
  if (error instanceof QueueFullError)
    return retryLater('The queue is full; try again later', { seconds: 5, code: 'queue_full' });
  if (error instanceof QueueUnavailableError || error instanceof RedisRefusedError) {
    if (method === 'GET' || method === 'HEAD') return retryLater('Redis does not answer; try again');
    return retryLater(
      'Redis did not confirm, so the outcome is unknown; retry with the same Idempotency-Key',
      { code: 'outcome_unknown' },
    );
  }
  if (error instanceof DependencyDownError) return retryLater(error.message);
  if (error instanceof HttpException) {
    const { code = '' } = Object(error.cause) as { code?: string };
    return new Problem(error.getStatus(), FASTIFY_DETAILS[code] ?? error.message);
  }
  return undefined;
}

function retryLater(
  detail: string,
  { seconds = 1, code }: { seconds?: number; code?: string } = {},
): Problem {
  return new Problem(503, detail, { code, headers: { 'retry-after': String(seconds) } });
}
