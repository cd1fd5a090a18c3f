import type { LoggerService } from '@nestjs/common';
import { messageOf } from '../engine/failure.js';
import type { Worker } from '../engine/worker.js';
import { asError } from '../errors.js';

/** A listener's error may quote its payload, so without `errorText` only its class is logged. */
export function logEvents(worker: Worker, logger: LoggerService, errorText = false): void {
  const describe = (error: Error): string => (errorText ? `${error.name}: ${messageOf(error)}` : error.name);
  worker.on('trouble', ({ message, cause }) => {
    const error = cause === undefined ? undefined : asError(cause);
    logger.error(error ? message.replace(`(${error.name})`, () => `(${describe(error)})`) : message);
  });
  worker.on('failed', ({ queue, id, attempt, error, retryInMs }) =>
    logger.warn(
      `Attempt ${attempt} of message ${id} of "${queue}" failed (${describe(error)}); the next is in ${retryInMs} ms`,
    ),
  );
  worker.on('timeout', ({ queue, ids, timeoutMs }) =>
    logger.warn(
      `The call for message ${ids[0]} of "${queue}" is past its timeout of ${timeoutMs} ms, and keeps its slot until it returns`,
    ),
  );
  worker.on('deadLetter', ({ queue, id, error }) =>
    logger.error(`Message ${id} of "${queue}" became a dead letter (${describe(error)})`),
  );
  worker.on('outage', ({ queue, error }) =>
    logger.warn(
      `The listener of "${queue}" waits for a dependency${errorText ? ` (${describe(error)})` : ''}`,
    ),
  );
}
