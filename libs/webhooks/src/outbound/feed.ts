import type { Endpoint } from '../storage/entities.js';

/** What a call carries. */
export interface Content {
  /** Undefined for a large body, which is read only when its call is about to start. */
  body?: Buffer;
  bytes: number;
  headers: Record<string, string>;
  query?: string;
}

/** An event or a received webhook. */
export interface Message {
  id: string;
  /** An event's type, or a webhook's topic. */
  type: string;
  content: Content;
}

export interface FeedPage {
  messages: Message[];
  /** Where to go on. It can move even if there are no messages. */
  cursor: string;
  hasMore: boolean;
}

/** What one endpoint wants of a feed. */
export interface Selection {
  matches(type: string): boolean;
  /** A coarser filter for `Feed.read`, which endpoints can share. Undefined reads everything. */
  filter?: string[];
}

export type CursorColumn = 'event_cursor' | 'webhook_cursor';

/** A log in MySQL that endpoints follow, each with a cursor of its own. */
export interface Feed {
  readonly cursorColumn: CursorColumn;
  /** Undefined if the endpoint does not follow this feed. Its cursor then means nothing. */
  selectionOf(endpoint: Pick<Endpoint, 'event_types' | 'webhook_topics'>): Selection | undefined;
  head(): Promise<string>;
  /** A cursor before all that came at this time or later. */
  cursorAt(time: Date): Promise<string>;
  read(after: string, limit: number, filter?: string[]): Promise<FeedPage>;
  /** Leaves out ids that are unknown or of another feed, and what can no longer be sent. */
  find(ids: string[]): Promise<Message[]>;
}
