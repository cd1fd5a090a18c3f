import { Injectable } from '@nestjs/common';
import { Database } from '#platform';
import { Batcher } from '#queue';
import type { Endpoint } from '../storage/entities.js';
import { EventFeed } from './event-feed.js';
import type { Feed, FeedPage, Message } from './feed.js';
import { WebhookFeed } from './webhook-feed.js';

export const PAGE_SIZE = 250;
const CACHE_MS = 1000;
const MAX_CACHED_BYTES = 4 * 2 ** 20;
/** About what a message takes in memory beside its body. */
const MESSAGE_BYTES = 500;
/** The connections that a catch-up may take from the pool, which payments need too. */
const PARALLEL_READS = 3;

interface PageRequest {
  endpoint: number;
  /** The same for requests that can share a page. */
  key: string;
  read(): Promise<FeedPage>;
}

/** `revision` is the endpoint's, and is read together with the page. */
type PageAnswer = FeedPage & { revision?: number };

/** Reads what endpoints are sent. Endpoints that are at the same cursor share one read. */
@Injectable()
export class Feeds {
  readonly all: Feed[];
  /** Whether this process serves several endpoints. Only then are pages kept for a moment after they were read. */
  isShared = false;
  private readonly batcher = new Batcher((requests: PageRequest[]) => this.readAll(requests), {
    maxItems: 1000,
  });
  private readonly recentPages = new Map<string, FeedPage>();
  private cachedBytes = 0;

  constructor(
    private readonly database: Database,
    readonly events: EventFeed,
    readonly webhooks: WebhookFeed,
  ) {
    this.all = [events, webhooks];
  }

  /** The endpoint must follow the feed. */
  async read(feed: Feed, endpoint: Endpoint, after: string): Promise<PageAnswer> {
    const { matches, filter } = feed.selectionOf(endpoint)!;
    const key = `${feed.cursorColumn} ${after} ${filter?.join() ?? '*'}`;
    const read = (): Promise<FeedPage> => feed.read(after, PAGE_SIZE, filter);
    const answer = await this.batcher.add({ endpoint: endpoint.seq, key, read });
    return { ...answer, messages: answer.messages.filter(({ type }) => matches(type)) };
  }

  async find(ids: string[]): Promise<Message[]> {
    return (await Promise.all(this.all.map((feed) => feed.find(ids)))).flat();
  }

  private async readAll(requests: PageRequest[]): Promise<PageAnswer[]> {
    const sql = `SELECT seq, revision FROM outbound_endpoints WHERE seq IN (${requests.map(({ endpoint }) => endpoint).join()})`;
    const unread = [...new Map(requests.map((request) => [request.key, request])).values()];
    const pages = new Map<string, FeedPage>();
    const readInTurn = async (): Promise<void> => {
      for (let next; (next = unread.pop());) pages.set(next.key, await this.readPage(next));
    };
    const [, endpoints] = await Promise.all([
      Promise.all(Array.from({ length: PARALLEL_READS }, readInTurn)),
      this.database.query<Pick<Endpoint, 'seq' | 'revision'>[]>(sql),
    ]);
    return requests.map(({ key, endpoint }) => ({
      ...pages.get(key)!,
      revision: endpoints.find(({ seq }) => seq === endpoint)?.revision,
    }));
  }

  private async readPage({ key, read }: PageRequest): Promise<FeedPage> {
    const recent = this.recentPages.get(key);
    // The log may have grown since that page was read.
    if (recent) return { ...recent, hasMore: true };
    const page = await read();
    const bytes = page.messages.reduce(
      (sum, { content }) => sum + MESSAGE_BYTES + (content.body?.length ?? 0),
      0,
    );
    if (this.isShared && bytes > 0 && this.cachedBytes < MAX_CACHED_BYTES) {
      this.recentPages.set(key, page);
      this.cachedBytes += bytes;
      setTimeout(() => {
        this.recentPages.delete(key);
        this.cachedBytes -= bytes;
      }, CACHE_MS).unref();
    }
    return page;
  }
}
