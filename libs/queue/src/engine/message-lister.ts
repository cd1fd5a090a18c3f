import type { Shard } from '../redis/keys.js';
import type { RedisLink } from '../redis/link.js';
import { type Position, readSection, SECTIONS } from '../redis/listing.js';
import type { MessageSummary } from '../redis/lua/summary.js';

export type ListedState = keyof typeof SECTIONS | 'dead';

export interface ListOptions {
  /** The default is `waiting`. */
  state?: ListedState;
  cursor?: string | null;
  limit?: number;
}

export interface ListedMessage extends MessageSummary {
  state: ListedState;
}

export interface MessagePage {
  messages: ListedMessage[];
  nextCursor: string | null;
}

const START: Position = ['0', 0];

/**
 * Pages through the sections of one shard after another. A cursor is a position, so while a queue is being drained,
 * a later page may skip messages.
 */
export async function listMessages(
  link: RedisLink,
  shards: Shard[],
  { state, cursor, limit }: { state: keyof typeof SECTIONS; cursor?: string | null; limit: number },
): Promise<MessagePage> {
  if (!Object.hasOwn(SECTIONS, state))
    throw new RangeError('state must be waiting, delayed, active, done or dead');
  const parsed = /^(\d{1,4})\.(\d{1,20})\.(\d{1,12})$/.exec(cursor || '0.0.0');
  if (!parsed) throw new RangeError('cursor must be the nextCursor of an earlier page');
  const stops = shards.flatMap((shard) => SECTIONS[state].map((section) => ({ shard, section })));
  let [stop, position]: [number, Position] = [Number(parsed[1]), [parsed[2], Number(parsed[3])]];
  const messages: ListedMessage[] = [];
  // Once the page is full, this reads on for one more message, so that the last page has no cursor.
  while (stop < stops.length) {
    const { shard, section } = stops[stop];
    const isFull = messages.length === limit;
    const page = await readSection(link, shard, { section, position, limit: limit - messages.length || 1 });
    if (isFull && page.messages.length > 0) return { messages, nextCursor: [stop, ...position].join('.') };
    messages.push(...page.messages.map((message) => ({ ...message, state })));
    [stop, position] = page.next ? [stop, page.next] : [stop + 1, START];
  }
  return { messages, nextCursor: null };
}
