import type { LoggerService } from '@nestjs/common';
import type { Worker } from '../engine/worker.js';

/** A listener's error may quote its payload, so only its class is logged. */
export function logEvents(worker: Worker, logger: LoggerService): void {
  worker.on('trouble', (error) => logger.error(error.message));
  worker.on('failed', ({ queue, id, attempt, error, retryInMs }) =>
    logger.warn(
      `Attempt ${attempt} of message ${id} of "${queue}" failed (${error.name}); the next is in ${retryInMs} ms`,
    ),
  );
  worker.on('timeout', ({ queue, ids, timeoutMs }) =>
    logger.warn(
      `The call for message ${ids[0]} of "${queue}" is past its timeout of ${timeoutMs} ms, and keeps its slot until it returns`,
    ),
  );
  worker.on('deadLetter', ({ queue, id, error }) =>
    logger.error(`Message ${id} of "${queue}" became a dead letter (${error.name})`),
  );
  worker.on('outage', ({ queue }) => logger.warn(`The listener of "${queue}" waits for a dependency`));
}
