import slotOf from 'cluster-key-slot';

export const SLOT_COUNT = 16_384;
/** Hash: every queue's number of shards. */
export const REGISTRY_KEY = 'paybelt:queues';
/** Set: the exchanges that have had a subscription. */
export const EXCHANGES_KEY = 'paybelt:exchanges';
/** Hash: the definition of every repeating schedule. */
export const SCHEDULES_KEY = 'paybelt:schedule-definitions';
/** Sorted set: when each consuming process last showed life. */
export const HEARTBEATS_KEY = 'paybelt:heartbeats';
/** The transport's own queues: broadcasts on their way, and one ever-snoozing message for each schedule. */
export const RELAY_QUEUE = 'paybelt:relay';
/** How long a client has for work on several queues, before a server finishes it from the relay queue. */
export const RELAY_AFTER_MS = 2000;
export const SCHEDULE_QUEUE = 'paybelt:schedules';
export const OWN_QUEUES = [RELAY_QUEUE, SCHEDULE_QUEUE];

/** Beside its list, a shard has these keys. Scripts know them by the same names, and docs/wire-format.md describes them. */
export const SHARD_PARTS = [
  'meta',
  'ids',
  'finished',
  'timers',
  'delayed',
  'lanes',
  'suspects',
  'holders',
  'rate',
  'dead',
  'letters',
  'causes',
  'lines',
  'rotation',
  'groups',
  'resting',
  'running',
  'bodies',
  'details',
  'expiries',
  'tombstones',
  'debounces',
  'children',
  'abandoned',
  'deaths',
  'rules',
  'history',
] as const;

interface Prefixed {
  address: { prefix: string };
}

/** The name of a list or key in Redis: the URL's prefix, if it has one, then a colon and the name. */
export function keyOf({ address }: Prefixed, name: string): string {
  return address.prefix ? `${address.prefix}:${name}` : name;
}

/** One Redis list and the keys that belong to it, all in one Cluster slot. */
export class Shard {
  readonly prefix: string;
  /** The list, then `SHARD_PARTS`. */
  readonly keys: string[];

  constructor(readonly list: string) {
    this.prefix = /^[^{]*\{[^}]+\}/.test(list) ? `${list}~:` : `{${list}}:`;
    this.keys = [list, ...SHARD_PARTS.map((part) => this.key(part))];
  }

  key(part: (typeof SHARD_PARTS)[number]): string {
    return this.prefix + part;
  }

  /** Hash: the claims of one consumer. */
  heldBy(consumer: string): string {
    return `${this.prefix}held:${consumer}`;
  }

  get wakeChannel(): string {
    return `${this.prefix}wake`;
  }

  /** A consumer stays subscribed here, so that its death shows at once. */
  presenceChannel(consumer: string): string {
    return `${this.prefix}consumer:${consumer}`;
  }
}

/** The first shard is the list of the queue's own name. The others lie evenly around the Cluster's slots. */
export function shardsOf(queue: string, count: number): Shard[] {
  return Array.from({ length: count }, (_, index) => {
    if (index === 0) return new Shard(queue);
    const wanted = (slotOf(queue) + Math.floor((index * SLOT_COUNT) / count)) % SLOT_COUNT;
    let tag = 0;
    while (Math.abs(slotOf(String(tag)) - wanted) > 64) tag++;
    return new Shard(`{${tag}}${queue}#${index}`);
  });
}

export function shardIndex(routingKey: string, count: number): number {
  // CRC16's low bits alone would send ids with a common pattern to the same few shards.
  return count === 1 ? 0 : Math.floor(((Math.imul(slotOf(routingKey), 0x9e3779b1) >>> 0) / 2 ** 32) * count);
}

/** Of an exchange's keys only `bindings` and `holders` (the owners of private subscriptions) exist. */
export function exchangeKeys(link: Prefixed, exchange: string): { shard: Shard; bindings: string } {
  const shard = new Shard(keyOf(link, `paybelt:exchange:${encodeURIComponent(exchange)}`));
  return { shard, bindings: `${shard.prefix}bindings` };
}

export function privateQueueName(pattern: string, consumer: string): string {
  return `${pattern}~${consumer}`;
}

export function checkQueueName(name: string): void {
  if (typeof name !== 'string' || name === '' || name.length > 300 || /[\p{Cc}\p{Cs}]/u.test(name)) {
    throw new TypeError("A queue's name must be text of 1 to 300 characters, without control characters");
  }
  if (slotOf(name) !== slotOf(new Shard(name).prefix)) {
    throw new TypeError(`The queue name "${name}" has braces that do not form a Redis hash tag`);
  }
}
