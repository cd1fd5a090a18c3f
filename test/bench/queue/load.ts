import type { ListenerOptions } from '#queue';
import type { PrivateRedis } from '../../support/servers.js';
import type { Contender, JobOptions, Producer } from './contenders.js';

export const IN_FLIGHT = 100;

export function payment(n: number) {
  return {
    first_name: 'JOHN',
    last_name: 'DOE',
    payment_mode: 'CHEQUE',
    payment_ref_no: `REF-${n}`,
    amount: 5000.25,
    n,
  };
}

export async function fill(producer: Producer, count: number, options?: JobOptions) {
  for (let first = 0; first < count; first += 1000) {
    await producer.fill(
      Array.from({ length: Math.min(1000, count - first) }, (_, i) => payment(first + i)),
      options,
    );
  }
}

export async function inFlight(width: number, count: number, send: (n: number) => Promise<unknown>) {
  let next = 0;
  const lane = async () => {
    while (next < count) await send(next++);
  };
  await Promise.all(Array.from({ length: width }, lane));
}

/** Counts arrivals by their `n`, and fails unless each of them comes exactly `copies` times. */
export function arrivals(count: number, copies = 1) {
  const seen = new Uint8Array(count);
  let [total, firstAt] = [0, 0];
  let finish: (lastAt: number) => void;
  const lastAt = new Promise<number>((resolve, reject) => {
    const timer = setTimeout(
      () => reject(new Error(`Only ${total} of ${count * copies} messages arrived`)),
      300_000,
    );
    finish = (time) => {
      clearTimeout(timer);
      if (seen.every((times) => times === copies)) resolve(time);
      else reject(new Error('A message was lost or doubled'));
    };
  });
  return {
    note({ n }: { n: number }) {
      firstAt ||= performance.now();
      seen[n]++;
      if (++total === count * copies) finish(performance.now());
    },
    /** From the first arrival unless another start is given, so that no contender's boot is counted. */
    async perSecond(start?: number) {
      return (count * copies * 1000) / ((await lastAt) - (start ?? firstAt));
    },
  };
}

export function percentile(values: number[], share: number) {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length * share)];
}

export function preciseNow() {
  return performance.timeOrigin + performance.now();
}

export interface Feature {
  job?(n: number): JobOptions;
  listener?: ListenerOptions;
}

async function usedMemory(redis: PrivateRedis) {
  return Number(/^used_memory:(\d+)/m.exec(await redis.command('INFO'))![1]);
}

export async function enqueuesPerSecond(producer: Producer, count: number, job?: Feature['job']) {
  const start = performance.now();
  await inFlight(IN_FLIGHT, count, (n) => producer.add(payment(n), job?.(n)));
  return (count * 1000) / (performance.now() - start);
}

/** Empties Redis, and fills the queue `bench` with single enqueues. */
export async function measureEnqueue(
  contender: Contender,
  redis: PrivateRedis,
  count: number,
  { job }: Feature = {},
) {
  await redis.command('FLUSHALL', 'SYNC');
  const producer = await contender.producer(redis.url, 'bench');
  const memoryBefore = await usedMemory(redis);
  const enqueue = await enqueuesPerSecond(producer, count, job);
  await producer.close();
  return { enqueue, bytes: ((await usedMemory(redis)) - memoryBefore) / count };
}

export async function enqueueThenDrain(
  contender: Contender,
  redis: PrivateRedis,
  count: number,
  feature: Feature = {},
) {
  const figures = await measureEnqueue(contender, redis, count, feature);
  const arriving = arrivals(count);
  const handle = (message: { n: number }) => {
    arriving.note(message);
    return feature.listener?.keepResult ? { receipt: `R-${message.n}` } : undefined;
  };
  const consumer = await contender.consumer(redis.url, 'bench', handle, feature.listener);
  const drain = await arriving.perSecond();
  await consumer.close();
  return { ...figures, drain };
}
