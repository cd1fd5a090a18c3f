import { MAX_DELAY_MS, MAX_LABEL_LENGTH } from './options.js';

/** A number is a fixed wait. Otherwise the wait doubles from `first` up to `max`, less up to half as jitter. */
export type BackoffOption = number | { first?: number; max?: number };

export interface RecordOptions {
  /** A second message with this id is dropped while the queue remembers the id. */
  id?: string;
  /** A short digest of the content. The same id with another fingerprint is an `IdConflictError`. */
  fingerprint?: string;
  /** Milliseconds to wait, or the moment to wait for, on Redis's clock. */
  delay?: number | Date;
  /** Messages with one key run one at a time, in order. */
  orderKey?: string;
  headers?: Record<string, string>;
  /** An integer. Lower runs first, and the default is 0. */
  priority?: number;
  /** These two override the listener's. */
  attempts?: number;
  backoff?: BackoffOption;
  /** The message is dropped if it would start more than so many milliseconds after it first was due. */
  ttl?: number;
  /**
   * The message waits `ms`, and a later one with the same key replaces it until it starts. With `maxWait`, a stream
   * of updates is due at most that long after its first. Unless there is an `orderKey`,
   * messages with one debounce key also run in order, so that an older update never overwrites a newer one.
   */
  debounce?: { key: string; ms: number; maxWait?: number };
  /** Groups are served in turn, each within the listener's `group` limits. */
  group?: string;
  /** With false, a large Buffer is sent without a copy, and has to stay unchanged until the emit has ended. */
  copy?: boolean;
}

/** A payload together with the options of its delivery. */
export class QueueRecord<Data = unknown> {
  constructor(
    readonly data: Data,
    readonly options: RecordOptions = {},
  ) {}
}

const NO_OPTIONS = Object.freeze({});

export function asRecord(dataOrRecord: unknown): QueueRecord {
  return dataOrRecord instanceof QueueRecord ? dataOrRecord : new QueueRecord(dataOrRecord, NO_OPTIONS);
}

/** A record's options in the form that its header takes. */
export interface CheckedOptions extends Omit<RecordOptions, 'delay' | 'debounce'> {
  /** A time, or a plus sign and a number of milliseconds. A debounce's `maxWait` follows after a second plus sign. */
  due?: string;
  debounceKey?: string;
}

const OPTION_NAMES = new Set<string>([
  ...['id', 'fingerprint', 'delay', 'orderKey', 'headers'],
  ...['priority', 'attempts', 'backoff', 'ttl', 'debounce', 'group', 'copy'],
]);
const MAX_PRIORITY = 2 ** 31 - 1;
const LONGEST_BACKOFF_MS = 2 ** 31 - 1;
const UNFIT_FOR_HEADER = /[\p{Cc}\p{Cs}]/u;

/** Throws an error that names the option at fault. An option that is null counts as absent. */
export function checkRecordOptions(options: RecordOptions): CheckedOptions {
  if (options === NO_OPTIONS) return options;
  if (typeof options !== 'object' || options === null)
    throw new TypeError("A record's options must be an object");
  for (const name in options) {
    if (OPTION_NAMES.has(name)) continue;
    const hint = name === 'jobId' ? '; the id is called "id"' : `; known are ${[...OPTION_NAMES].join(', ')}`;
    throw new TypeError(`A record has the unknown option "${name}"${hint}`);
  }
  const { id, fingerprint, delay, orderKey, headers, priority, attempts, backoff, ttl, debounce, group } =
    options;
  if (fingerprint != null && id == null) throw new TypeError('A fingerprint needs an id');
  if (debounce != null && delay != null) throw new TypeError('A message takes either debounce or delay');
  if (headers != null && typeof headers !== 'object') throw new TypeError('headers must be an object');
  if (backoff != null) resolveBackoff(backoff);
  const debounceKey = debounce == null ? undefined : checkLabel('debounce.key', debounce.key);
  const wait = debounce == null ? delay : checkWhole('debounce.ms', debounce.ms, 0, MAX_DELAY_MS);
  const maxWait = debounce == null ? '' : checkMaxWait(debounce);
  return {
    id: id == null ? undefined : checkLabel('id', id),
    fingerprint: fingerprint ? checkLabel('fingerprint', fingerprint) : undefined,
    orderKey: orderKey == null ? debounceKey && `debounce:${debounceKey}` : checkLabel('orderKey', orderKey),
    due:
      wait == null
        ? undefined
        : typeof wait === 'object'
          ? String(checkTime(wait))
          : `+${checkDelay(wait)}${maxWait}`,
    headers: headers ?? undefined,
    priority:
      priority == null
        ? undefined
        : checkWhole('priority', priority, -MAX_PRIORITY, MAX_PRIORITY) || undefined,
    attempts:
      attempts == null ? undefined : Math.min(checkWhole('attempts', attempts, 1), Number.MAX_SAFE_INTEGER),
    backoff: backoff ?? undefined,
    ttl: ttl == null ? undefined : checkWhole('ttl', ttl, 1, MAX_DELAY_MS),
    debounceKey,
    group: group == null ? undefined : checkLabel('group', group),
    copy: options.copy,
  };
}

function checkMaxWait({ key: _key, ms, maxWait, ...others }: NonNullable<RecordOptions['debounce']>): string {
  const [unknown] = Object.keys(others);
  if (unknown) throw new TypeError(`debounce has no option "${unknown}"; it takes key, ms and maxWait`);
  return maxWait == null ? '' : `+${checkWhole('debounce.maxWait', maxWait, ms, MAX_DELAY_MS)}`;
}

export function checkDelay(milliseconds: number): number {
  if (typeof milliseconds !== 'number' || !(milliseconds >= 0 && milliseconds <= MAX_DELAY_MS)) {
    throw new RangeError(`A delay must be between 0 ms and 100 years, not ${String(milliseconds)}`);
  }
  return Math.ceil(milliseconds);
}

/** Returns the moment in milliseconds since 1970. */
export function checkTime(moment: Date): number {
  if (typeof moment?.getTime !== 'function') throw new TypeError('A delay must be milliseconds or a Date');
  checkDelay(Math.max(0, moment.getTime() - Date.now()));
  return Math.max(1, moment.getTime());
}

/** Infinity counts as a whole number. */
export function checkWhole(name: string, value: unknown, least: number, most = Infinity): number {
  const number = value as number;
  if ((Number.isInteger(number) || number === Infinity) && number >= least && number <= most) return number;
  throw new RangeError(
    `${name} must be a whole number from ${least}${most === Infinity ? '' : ` to ${most}`}`,
  );
}

export function resolveBackoff(option: BackoffOption = {}): { first: number; max: number; jitter: number } {
  if (typeof option === 'number') {
    const wait = checkWhole('backoff', option, 0, LONGEST_BACKOFF_MS);
    return { first: wait, max: wait, jitter: 0 };
  }
  if (typeof option !== 'object' || Object.keys(option).some((name) => name !== 'first' && name !== 'max')) {
    throw new TypeError('backoff must be a fixed number of milliseconds, or { first, max }');
  }
  const first = checkWhole(
    'backoff.first',
    option.first ?? Math.min(1000, option.max ?? 1000),
    0,
    LONGEST_BACKOFF_MS,
  );
  const max = checkWhole('backoff.max', option.max ?? Math.max(300_000, first), 0, LONGEST_BACKOFF_MS);
  if (first > max) throw new RangeError('backoff.first must not be above backoff.max');
  return { first, max, jitter: 0.5 };
}

/** For the texts that go into a header. A whole number is taken as its digits. */
export function checkLabel(name: string, value: string): string {
  const text: unknown = Number.isSafeInteger(value) ? String(value) : value;
  if (
    typeof text !== 'string' ||
    text === '' ||
    text.length > MAX_LABEL_LENGTH ||
    UNFIT_FOR_HEADER.test(text)
  ) {
    throw new TypeError(
      `${name} must be text of 1 to ${MAX_LABEL_LENGTH} characters, without control characters`,
    );
  }
  return text;
}
