import { DEFAULT_DEDUPE_LIMIT, DEFAULT_DEDUPE_WINDOW_MS } from '../options.js';
import { checkTopicPatterns } from './topics.js';

/** The second argument of `@EventPattern`. Times are in milliseconds. The README has the defaults. */
export interface ListenerOptions {
  /** The payload is an array of up to this many messages. */
  batch?: number;
  /** Calls at once, in each replica and for each shard. */
  concurrency?: number;
  /** The least time between two batches that are not full. An idle queue never waits. */
  linger?: number;
  /** No more is claimed while this many bytes are in flight. */
  maxBytes?: number;
  timeout?: number;
  attempts?: number;
  /** The wait before a retry doubles from `first` up to `max`, less up to half as jitter. */
  backoff?: { first?: number; max?: number };
  /** How many processes may die running a message. The last of them runs it alone. */
  maxCrashes?: number;
  /** Across all replicas. */
  rateLimit?: { max: number; per: number };
  dedupeWindow?: number;
  dedupeLimit?: number;
  exchange?: string;
  topics?: string[];
  /** Each running instance gets its own copy of the exchange's messages, for as long as it runs. */
  private?: boolean;
  /** Which command foreign producers push with. */
  producersUse?: 'RPUSH' | 'LPUSH';
}

type WithoutDefault = 'batch' | 'rateLimit' | 'exchange';

export type ListenerSettings = Required<Omit<ListenerOptions, WithoutDefault | 'backoff'>> &
  Pick<ListenerOptions, WithoutDefault> & { backoff: { first: number; max: number } };

const LONGEST_TIMER_MS = 2 ** 31 - 1;

export function resolveListenerOptions(queue: string, options: ListenerOptions): ListenerSettings {
  const refuse = (fault: string): never => {
    throw new TypeError(`The listener of "${queue}" ${fault}`);
  };
  const whole = (name: string, value: number, least: number, most = Infinity): number =>
    (Number.isInteger(value) || value === Infinity) && value >= least && value <= most
      ? value
      : refuse(`needs ${name} to be a whole number from ${least}${most === Infinity ? '' : ` to ${most}`}`);

  const { batch, rateLimit, exchange, backoff } = options;
  const settings: ListenerSettings = {
    batch: batch === undefined ? undefined : whole('batch', batch, 1, 10_000),
    concurrency: whole('concurrency', options.concurrency ?? (batch ? 1 : 100), 1, 100_000),
    linger: whole('linger', options.linger ?? (batch ? 5 : 0), 0, 1000),
    maxBytes: whole('maxBytes', options.maxBytes ?? 16 * 2 ** 20, 1, 2 ** 28),
    timeout: whole('timeout', options.timeout ?? 30_000, 1, LONGEST_TIMER_MS),
    attempts: whole('attempts', options.attempts ?? 10, 1),
    backoff: {
      first: whole(
        'backoff.first',
        backoff?.first ?? Math.min(1000, backoff?.max ?? Infinity),
        0,
        LONGEST_TIMER_MS,
      ),
      max: whole('backoff.max', backoff?.max ?? Math.max(300_000, backoff?.first ?? 0), 0, LONGEST_TIMER_MS),
    },
    maxCrashes: whole('maxCrashes', options.maxCrashes ?? 5, 2, 1_000_000),
    rateLimit: rateLimit && {
      max: whole('rateLimit.max', rateLimit.max, 1, Number.MAX_SAFE_INTEGER),
      per: whole('rateLimit.per', rateLimit.per, 1, LONGEST_TIMER_MS),
    },
    dedupeWindow: whole('dedupeWindow', options.dedupeWindow ?? DEFAULT_DEDUPE_WINDOW_MS, 0, 1e12),
    dedupeLimit: whole('dedupeLimit', options.dedupeLimit ?? DEFAULT_DEDUPE_LIMIT, 0, 1e12),
    exchange,
    topics: options.topics ?? ['#'],
    private: options.private ?? false,
    producersUse: options.producersUse ?? 'RPUSH',
  };

  const unknown = [
    ...Object.keys(options).filter((name) => !(name in settings)),
    ...Object.keys(backoff ?? {}).filter((name) => !(name in settings.backoff)),
  ];
  if (unknown.length > 0) refuse(`has the unknown option "${unknown[0]}"`);
  if (backoff !== undefined && typeof backoff !== 'object') refuse('needs backoff to be { first, max }');
  if (settings.backoff.first > settings.backoff.max) refuse('has a backoff.first above its backoff.max');
  if (settings.linger > 0 && !batch) refuse('has linger without batch');
  if (exchange !== undefined && (typeof exchange !== 'string' || !exchange))
    refuse("needs the exchange's name");
  if (!exchange && (options.topics || settings.private)) refuse('has topics or private without an exchange');
  if (!['RPUSH', 'LPUSH'].includes(settings.producersUse)) refuse('needs producersUse to be RPUSH or LPUSH');
  if (settings.private && options.producersUse) refuse('is private, so no foreign producer can push to it');
  checkTopicPatterns(settings.topics);
  return settings;
}
