// BullMQ as someone who has profiled it would set it up.
import type { DefaultJobOptions, QueueOptions, WorkerOptions } from 'bullmq';

/** With auto-pipelining, the calls of one event-loop turn share a write and an fsync. */
export function connection(redisUrl: string) {
  const { hostname, port, password } = new URL(redisUrl);
  return {
    host: hostname,
    port: Number(port),
    password,
    enableAutoPipelining: true,
    maxRetriesPerRequest: null,
  };
}

const jobOptions: DefaultJobOptions = {
  removeOnComplete: true,
  attempts: 10,
  backoff: { type: 'exponential', delay: 1000 },
};

/** The event stream cannot be turned off, only kept short. */
export function queueOptions(redisUrl: string): QueueOptions {
  return {
    connection: connection(redisUrl),
    defaultJobOptions: jobOptions,
    streams: { events: { maxLen: 100 } },
  };
}

/** A benchmark finds the best `PEER_CONCURRENCY` and `PEER_PIPELINING` for its load by a sweep. */
export function workerOptions(
  redisUrl: string,
  concurrency = Number(process.env.PEER_CONCURRENCY ?? 100),
): WorkerOptions {
  const enableAutoPipelining = process.env.PEER_PIPELINING !== 'off';
  return { connection: { ...connection(redisUrl), enableAutoPipelining }, concurrency };
}
