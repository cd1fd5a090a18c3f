import type { QueueStats } from '#queue';

export const QUEUE_STATES = [
  'running',
  'behind',
  'resting',
  'paused',
  'frozen',
  'no_consumer',
  'unused',
] as const;
export type QueueState = (typeof QUEUE_STATES)[number];

/** Longer than the default limit of any one call that Paybelt makes to a provider or an endpoint. */
const BEHIND_AFTER_MS = 30_000;

/** A consumer's process shows life every second, so this is far more than a pause for garbage collection. */
const FROZEN_AFTER_MS = 10_000;

export type Consumer = QueueStats['consumers'][number];

/** Its connection to Redis is open, but its process has stopped, or is stuck in code that never yields. */
export function isFrozen({ silentMs }: Consumer): boolean {
  return (silentMs ?? 0) > FROZEN_AFTER_MS;
}

export function stateOf({
  paused,
  consumers,
  waiting,
  active,
  restingMs,
  oldestAgeMs,
}: QueueStats): QueueState {
  if (paused) return 'paused';
  if (consumers.length === 0) return waiting + active > 0 ? 'no_consumer' : 'unused';
  if (consumers.every(isFrozen)) return 'frozen';
  if (oldestAgeMs > BEHIND_AFTER_MS) return 'behind';
  return restingMs > 0 ? 'resting' : 'running';
}
