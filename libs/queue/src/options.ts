/** The rest of `maxmemory` is left for claims, retries and follow-ups, so that a backlog can drain. */
export const INTAKE_SHARE_OF_MEMORY = 0.9;
export interface ConnectionOptions {
  /** `redis[s]://`, `redis[s]+sentinel://` or `redis[s]+cluster://`. */
  url: string;
  /** How long Redis may take to confirm, in milliseconds. */
  timeout?: number;
  maxMessageBytes?: number;
  /** How many lists a queue spreads over, by queue name. Fixed at the queue's first use. */
  shards?: Record<string, number>;
}

export interface ProducerOptions extends ConnectionOptions {
  /** `overflow` is for what listeners emit, which must get through for a backlog to drain. */
  whenFull?: 'refuse' | 'overflow';
}

export const DEFAULT_TIMEOUT_MS = 2500;
export const DEFAULT_MAX_MESSAGE_BYTES = 8 * 2 ** 20;
export const DEFAULT_LEASE_MS = 15_000;
export const DEFAULT_DRAIN_TIMEOUT_MS = 20_000;
export const DEFAULT_DEDUPE_WINDOW_MS = 24 * 3_600_000;
export const DEFAULT_DEDUPE_LIMIT = 1_000_000;
/** A hundred years: far beyond use, and within the 14 digits that Lua prints exactly. */
export const MAX_DELAY_MS = 100 * 365 * 24 * 3_600_000;
