import { setTimeout as sleep } from 'node:timers/promises';
import type { PaymentEvent } from '#payments';
import { API_KEY } from '../../support/keys.js';
import { until } from '../../support/until.js';
import { Inbox } from '../checker/inbox.js';

const PAUSE_MS = 50;
const RECONNECT_MS = 30_000;

/** All that an erasure leaves of an event. */
function factOf({ type, timestamp, data }: PaymentEvent): string {
  const { payment_id, status, amount, amount_refunded } = data as unknown as Record<string, unknown>;
  return [type, timestamp, payment_id, status, amount, amount_refunded].join(' ');
}

/** A client that follows `GET /events` with one cursor through the whole run, and remembers what it was told. */
export class LogReader {
  readonly inbox = new Inbox('the cursor');
  private readonly told = new Map<string, string>();
  private readonly problems: string[] = [];
  private cursor = '';
  private following?: Promise<void>;
  private isStopped = false;

  constructor(private readonly gatewayUrl: string) {}

  start() {
    this.following = (async () => {
      while (!this.isStopped)
        await this.catchUp()
          .catch(() => undefined)
          .then(() => sleep(PAUSE_MS));
    })();
  }

  async stop() {
    this.isStopped = true;
    await this.following;
  }

  /** Holds what the cursor brought against the log as it is at the end. */
  async differences(): Promise<string[]> {
    await this.stop();
    // A run that misses its deadline can end while the gateway is still connecting again.
    await until(() => this.catchUp().then(() => true), { timeout: RECONNECT_MS, what: 'GET /events' });
    const { told, problems } = this;
    await this.read('', (event) => {
      const [then, now] = [told.get(event.id), factOf(event)];
      if (then !== now)
        problems.push(then ? `${event.id} was "${then}" and is "${now}"` : `${event.id} was missed`);
      told.delete(event.id);
    });
    return [...problems, ...[...told.keys()].map((id) => `${id} is no longer in the log`)];
  }

  private catchUp() {
    const take = (event: PaymentEvent) => {
      if (this.told.has(event.id)) this.problems.push(`${event.id} came twice`);
      this.told.set(event.id, factOf(event));
      this.inbox.add(event.type, event.data.id);
    };
    return this.read(this.cursor, take, (cursor) => (this.cursor = cursor));
  }

  private async read(after: string, take: (event: PaymentEvent) => void, onPage?: (cursor: string) => void) {
    for (let hasMore = true; hasMore;) {
      const response = await fetch(`${this.gatewayUrl}/events?limit=1000&after=${after}`, {
        headers: { authorization: `Bearer ${API_KEY}` },
        signal: AbortSignal.timeout(15_000),
      });
      const page = (await response.json()) as {
        data: PaymentEvent[];
        next_cursor: string;
        has_more: boolean;
      };
      if (!response.ok) throw new Error(`GET /events answered ${response.status}`);
      page.data.forEach(take);
      [after, hasMore] = [page.next_cursor, page.has_more];
      onPage?.(after);
    }
  }
}
