import type { QueueStats } from '#queue';

export const QUEUE_STATES = ['running', 'behind', 'resting', 'paused', 'no_consumer', 'unused'] as const;
export type QueueState = (typeof QUEUE_STATES)[number];

/** Longer than the default limit of any one call that Paybelt makes to a provider or an endpoint. */
const BEHIND_AFTER_MS = 30_000;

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
  if (oldestAgeMs > BEHIND_AFTER_MS) return 'behind';
  return restingMs > 0 ? 'resting' : 'running';
}
