import type { EntityManager } from 'typeorm';
import type { Broadcast } from '#platform';
import type { EventSubscription } from './event-log.entity.js';

export interface BroadcastPage {
  broadcasts: Broadcast[];
  /** Where to go on. It can move even if there are no broadcasts, past what the topics left out. */
  cursor: string;
  hasMore: boolean;
}

/** A log in MySQL that feeds the subscriptions of an exchange. Its positions rise in the order of commits. */
export interface PublishedLog {
  /** Names the log's lock, and its keys in Redis. */
  name: string;
  exchange: string;
  /** The table that says how far each subscription has consumed the log. */
  subscriptions: typeof EventSubscription;
  /** The position of the last commit. */
  head(): Promise<string>;
  /** What follows the position `after` and matches these topic patterns. */
  read(after: string, topics: string[], manager: EntityManager): Promise<BroadcastPage>;
}
