import { Injectable } from '@nestjs/common';
import { EventReader } from '#payments';
import { Database } from '#platform';
import { Batcher } from '#queue';
import { typesMatching } from '../endpoints/event-types.js';
import type { Endpoint } from '../storage/entities.js';
import type { Outgoing } from './call-queue.js';
import { eventBody } from './event-body.js';

export const PAGE_SIZE = 250;
const CACHE_MS = 1000;
const MAX_CACHED_PAGES = 40;
/** The connections that a catch-up may take from the pool, which payments need too. */
const PARALLEL_READS = 3;

interface FeedPage {
  deliveries: Outgoing[];
  cursor: string;
  hasMore: boolean;
}

interface FeedRequest {
  endpoint: number;
  after: string;
  /** Undefined for all types. */
  types?: string[];
}

/** `revision` is the endpoint's, and is read together with the page. */
type FeedAnswer = FeedPage & { revision?: number };

/** Reads the event log for this process's workers. Endpoints that are at the same cursor share one read. */
@Injectable()
export class EventFeed {
  private readonly batcher = new Batcher((requests: FeedRequest[]) => this.readAll(requests), {
    maxItems: 1000,
  });
  private readonly recentPages = new Map<string, FeedPage>();

  constructor(
    private readonly database: Database,
    private readonly events: EventReader,
  ) {}

  async read({ seq, event_types }: Endpoint, after: string): Promise<FeedAnswer> {
    const wanted = typesMatching(event_types);
    // An endpoint that wants the commonest type reads everything, which is cheaper and can be shared more often.
    const types = wanted.includes('payment.recorded') ? undefined : wanted;
    const answer = await this.batcher.add({ endpoint: seq, after, types });
    const own = answer.deliveries.filter(({ event_type }) => wanted.includes(event_type));
    return { ...answer, deliveries: own.map((delivery) => ({ ...delivery })) };
  }

  private async readAll(requests: FeedRequest[]): Promise<FeedAnswer[]> {
    const sql = `SELECT seq, revision FROM outbound_endpoints WHERE seq IN (${requests.map(({ endpoint }) => endpoint).join()})`;
    const unread = [...new Map(requests.map((request) => [keyOf(request), request]))];
    const pages = new Map<string, FeedPage>();
    const readInTurn = async (): Promise<void> => {
      for (let next; (next = unread.pop());) pages.set(next[0], await this.readPage(...next));
    };
    const [endpoints] = await Promise.all([
      this.database.query<Pick<Endpoint, 'seq' | 'revision'>[]>(sql),
      Promise.all(Array.from({ length: PARALLEL_READS }, readInTurn)),
    ]);
    return requests.map((request) => ({
      ...pages.get(keyOf(request))!,
      revision: endpoints.find(({ seq }) => seq === request.endpoint)?.revision,
    }));
  }

  private async readPage(key: string, { after, types }: FeedRequest): Promise<FeedPage> {
    const recent = this.recentPages.get(key);
    // The log may have grown since that page was read.
    if (recent) return { ...recent, hasMore: true };
    const { events, cursor, hasMore } = await this.events.read({ after, limit: PAGE_SIZE, types });
    const deliveries = events.map((event) => ({
      event_id: event.id,
      event_type: event.type,
      body: eventBody(event),
      failures: 0,
      hasRow: false,
    }));
    const page = { deliveries, cursor, hasMore };
    if (events.length > 0 && this.recentPages.size < MAX_CACHED_PAGES) {
      this.recentPages.set(key, page);
      setTimeout(() => this.recentPages.delete(key), CACHE_MS).unref();
    }
    return page;
  }
}

function keyOf({ after, types }: FeedRequest): string {
  return `${after} ${types?.join() ?? '*'}`;
}
