import { isDeepStrictEqual } from 'node:util';
import type { Deserializer } from '@nestjs/microservices';
import { concatMap, distinctUntilChanged, Observable } from 'rxjs';
import type { JobWatcher } from '../engine/job-watcher.js';
import type { FoundJob, Job } from '../redis/jobs.js';
import { deserializeMessage } from './serialization.js';

/** The job with its data as a listener would get it. */
export async function presentJob(
  queue: string,
  { job, envelope }: FoundJob,
  deserializer?: Deserializer,
): Promise<Job> {
  if (!envelope || job.data === null) return job;
  const message = { data: job.data, plain: envelope.isForeign, headers: envelope.extras?.headers ?? {} };
  return { ...job, data: await deserializeMessage(queue, message, deserializer) };
}

export function observeJob(
  watcher: JobWatcher,
  queue: string,
  id: string,
  deserializer?: Deserializer,
): Observable<Job> {
  return new Observable<FoundJob>((subscriber) => {
    const onJob = (found: FoundJob, isLast: boolean): void => {
      subscriber.next(found);
      if (isLast) subscriber.complete();
    };
    return watcher.watch(queue, id, onJob, (error) => subscriber.error(error));
  }).pipe(
    concatMap((found) => presentJob(queue, found, deserializer)),
    distinctUntilChanged<Job>(isDeepStrictEqual),
  );
}
