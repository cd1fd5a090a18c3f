import type { ArgumentsHost } from '@nestjs/common';
import { BaseRpcExceptionFilter } from '@nestjs/microservices';
import { type Observable, throwError } from 'rxjs';
import { QueueContext } from './context.js';

/** The context of a call that answers nobody. */
export class EventContext extends QueueContext {}

// Nest's last filter logs an error whole and replaces it by "Internal server error", and a transport is given
// no hook before it. Retries and dead letters need the real one, so it passes through, for our events alone.
// Users' own filters run first, as always.
const { prototype } = BaseRpcExceptionFilter;
const nestCatch = Reflect.get(prototype, 'catch');

prototype.catch = function (exception: unknown, host: ArgumentsHost): Observable<unknown> {
  return host?.getArgByIndex(1) instanceof EventContext
    ? throwError(() => exception)
    : nestCatch.call(this, exception, host);
};
