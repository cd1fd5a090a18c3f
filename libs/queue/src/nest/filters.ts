import type { ArgumentsHost } from '@nestjs/common';
import { catchError, defer, isObservable, mergeMap, type Observable, throwError } from 'rxjs';
import { isPermanent, usesNoAttempt } from '../engine/failure.js';
import { QueueContext } from './context.js';
import type { ExceptionsHandler } from './nest-internals.js';

/** The context of a call whose real error is needed: for its retry, its dead letter or a typed queue's reply. */
export class RealErrorContext extends QueueContext {}

/**
 * Nest's last filter logs an error whole and replaces it by "Internal server error". In a `RealErrorContext` that
 * filter is left out, and the application's own filters cannot lose the error by accident.
 */
export function keepRealErrors(handler: ExceptionsHandler): ExceptionsHandler {
  const handle = handler.handle.bind(handler);
  handler.handle = (error, host, ...rest) =>
    host.getArgByIndex(1) instanceof RealErrorContext
      ? filter(handler, error, host)
      : handle(error, host, ...rest);
  return handler;
}

// A filter for messages answers with an Observable. One that throws or returns anything else was written for
// HTTP, or only reports errors. A catch-all filter's replacement is meant for outsiders, and says nothing.
function filter(handler: ExceptionsHandler, error: unknown, host: ArgumentsHost): Observable<unknown> {
  const fail = (replacement?: unknown): Observable<never> =>
    throwError(() => (isVerdict(replacement) && !isVerdict(error) ? replacement : error));
  const chosen = handler.filters.find(
    ({ exceptionMetatypes: types }) => types.length === 0 || types.some((type) => error instanceof type),
  );
  return defer(async () => handler.invokeCustomFilters(error, host)).pipe(
    catchError(fail),
    mergeMap((answer) => {
      if (!isObservable(answer)) return fail();
      return chosen?.exceptionMetatypes.length ? answer : answer.pipe(catchError(fail));
    }),
  );
}

/** Whether the error tells the transport what to do with the message. */
function isVerdict(error: unknown): boolean {
  return error instanceof Error && (isPermanent(error) || usesNoAttempt(error));
}
