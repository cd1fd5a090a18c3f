import { DEFAULT_DEDUPE_LIMIT, DEFAULT_DEDUPE_WINDOW_MS, MAX_DELAY_MS } from '../options.js';
import { type BackoffOption, checkWhole, resolveBackoff } from '../record.js';
import type { GroupLimits, RateLimit } from '../redis/claim.js';
import { type DeclaredSchedule, defineDeclared, type Definition } from './schedule-definition.js';
import { checkTopicPatterns } from './topics.js';
import { trackedQueues } from './tracked-queues.js';

/** The second argument of `@EventPattern`. Times are in milliseconds. The README has the defaults. */
export interface ListenerOptions {
  /** The payload is an array of up to this many messages. */
  batch?: number;
  /** Calls at once, in each replica and for each shard. */
  concurrency?: number;
  /** The time between two batches that are not full. It shrinks with the last batch, so a quiet queue never waits. */
  linger?: number;
  /** No more is claimed while this many bytes are in flight. */
  maxBytes?: number;
  /** Then the call's signal aborts. Its messages, slot and order keys stay taken until it returns. */
  timeout?: number;
  attempts?: number;
  backoff?: BackoffOption;
  /** How many processes may die running a message. The last of them runs it alone. */
  maxCrashes?: number;
  /** Across all replicas. */
  rateLimit?: RateLimit;
  /** How many messages run at once, across all replicas. */
  globalConcurrency?: number;
  /** The same two limits for each group. */
  group?: GroupLimits;
  /** How long `client.job` shows what the listener returned for a message with an id of the producer's. */
  keepResult?: number;
  /** For how long, and up to how many, finished jobs are kept. A tracked queue keeps 10,000 for a day by default. */
  keepFinished?: { age?: number; count?: number };
  /** Messages that this listener gets at set times. They are stored at its start, and those no longer named are removed. */
  schedule?: DeclaredSchedule | DeclaredSchedule[];
  /** What a flow's parent in this queue does when a child becomes a dead letter. */
  onChildFailure?: 'wait' | 'fail' | 'continue';
  dedupeWindow?: number;
  dedupeLimit?: number;
  exchange?: string;
  topics?: string[];
  /** Each running instance gets its own copy of the exchange's messages, for as long as it runs. */
  private?: boolean;
  /** Which command foreign producers push with. */
  producersUse?: 'RPUSH' | 'LPUSH';
}

type WithoutDefault = 'batch' | 'rateLimit' | 'globalConcurrency' | 'group' | 'keepResult' | 'exchange';

export type ListenerSettings = Required<
  Omit<ListenerOptions, WithoutDefault | 'backoff' | 'keepFinished' | 'schedule'>
> &
  Pick<ListenerOptions, WithoutDefault> & {
    backoff: ReturnType<typeof resolveBackoff>;
    keepFinished?: { age: number; count: number };
    schedule: Definition[];
  };

const LONGEST_TIMER_MS = 2 ** 31 - 1;
const MOST_AT_ONCE = 1_000_000_000;

export function resolveListenerOptions(queue: string, options: ListenerOptions): ListenerSettings {
  try {
    const settings = withDefaults(queue, options);
    refuseUnknown(options, Object.keys(settings));
    refuseContradictions(options, settings);
    checkTopicPatterns(settings.topics);
    return settings;
  } catch (error) {
    throw new TypeError(`The listener of "${queue}" cannot start: ${(error as Error).message}`, {
      cause: error,
    });
  }
}

function withDefaults(queue: string, options: ListenerOptions): ListenerSettings {
  const { batch, group } = options;
  return {
    batch: optionalWhole('batch', batch, 10_000),
    concurrency: checkWhole('concurrency', options.concurrency ?? (batch ? 1 : 100), 1, 100_000),
    linger: checkWhole('linger', options.linger ?? (batch ? 5 : 0), 0, 1000),
    maxBytes: checkWhole('maxBytes', options.maxBytes ?? 16 * 2 ** 20, 1, 2 ** 28),
    timeout: checkWhole('timeout', options.timeout ?? 30_000, 1, LONGEST_TIMER_MS),
    attempts: checkWhole('attempts', options.attempts ?? 10, 1),
    backoff: resolveBackoff(options.backoff ?? undefined),
    maxCrashes: checkWhole('maxCrashes', options.maxCrashes ?? 5, 2, 1_000_000),
    rateLimit: resolveRateLimit('rateLimit', options.rateLimit),
    globalConcurrency: optionalWhole('globalConcurrency', options.globalConcurrency, MOST_AT_ONCE),
    group: group == null ? undefined : resolveGroupLimits(group),
    keepResult: optionalWhole('keepResult', options.keepResult, MAX_DELAY_MS),
    keepFinished: resolveKeepFinished(options.keepFinished ?? (trackedQueues.has(queue) ? {} : undefined)),
    schedule: defineDeclared(queue, [options.schedule ?? []].flat()),
    onChildFailure: options.onChildFailure ?? 'wait',
    dedupeWindow: checkWhole('dedupeWindow', options.dedupeWindow ?? DEFAULT_DEDUPE_WINDOW_MS, 0, 1e12),
    dedupeLimit: checkWhole('dedupeLimit', options.dedupeLimit ?? DEFAULT_DEDUPE_LIMIT, 0, 1e12),
    exchange: options.exchange,
    topics: options.topics ?? ['#'],
    private: options.private ?? false,
    producersUse: options.producersUse ?? 'RPUSH',
  };
}

function optionalWhole(name: string, value: number | undefined, most: number): number | undefined {
  return value == null ? undefined : checkWhole(name, value, 1, most);
}

function resolveRateLimit(name: string, limit: RateLimit | undefined): RateLimit | undefined {
  if (limit == null) return undefined;
  refuseUnknown(limit, ['max', 'per'], `${name}.`);
  return {
    max: checkWhole(`${name}.max`, limit.max, 1, Number.MAX_SAFE_INTEGER),
    per: checkWhole(`${name}.per`, limit.per, 1, LONGEST_TIMER_MS),
  };
}

function resolveKeepFinished(kept: ListenerOptions['keepFinished']): ListenerSettings['keepFinished'] {
  if (kept === undefined) return undefined;
  if (typeof kept !== 'object') throw new TypeError('keepFinished must be { age, count }');
  refuseUnknown(kept, ['age', 'count'], 'keepFinished.');
  return {
    age: checkWhole('keepFinished.age', kept.age ?? 86_400_000, 1, MAX_DELAY_MS),
    count: checkWhole('keepFinished.count', kept.count ?? 10_000, 1, MOST_AT_ONCE),
  };
}

/** Undefined if they limit nothing. */
export function resolveGroupLimits(group: GroupLimits): GroupLimits | undefined {
  if (typeof group !== 'object') throw new TypeError('group must be { concurrency, rateLimit }');
  refuseUnknown(group, ['concurrency', 'rateLimit'], 'group.');
  const concurrency = optionalWhole('group.concurrency', group.concurrency, MOST_AT_ONCE);
  const rateLimit = resolveRateLimit('group.rateLimit', group.rateLimit);
  return concurrency || rateLimit ? { concurrency, rateLimit } : undefined;
}

function refuseUnknown(given: object, known: string[], path = ''): void {
  const unknown = Object.keys(given).find((name) => !known.includes(name));
  if (unknown) throw new TypeError(`it has the unknown option "${path}${unknown}"`);
}

function refuseContradictions(options: ListenerOptions, settings: ListenerSettings): void {
  const { batch, linger, exchange, producersUse } = settings;
  const faults: [boolean, string][] = [
    [linger > 0 && !batch, 'it has linger without batch'],
    [exchange !== undefined && (typeof exchange !== 'string' || !exchange), "it needs the exchange's name"],
    [!exchange && (!!options.topics || settings.private), 'it has topics or private without an exchange'],
    [!['RPUSH', 'LPUSH'].includes(producersUse), 'producersUse must be RPUSH or LPUSH'],
    [
      !['wait', 'fail', 'continue'].includes(settings.onChildFailure),
      'onChildFailure must be wait, fail or continue',
    ],
    [settings.private && settings.schedule.length > 0, 'it is private, so no schedule can reach it'],
    [settings.private && !!options.producersUse, 'it is private, so no foreign producer can push to it'],
  ];
  const fault = faults.find(([applies]) => applies);
  if (fault) throw new TypeError(fault[1]);
}
