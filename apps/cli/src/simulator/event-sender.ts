import { createHmac } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, request } from 'undici';
import { newId, unixTime } from './account.js';
import type { AnyObject } from './objects.js';

export interface WebhookTarget {
  url: string;
  secret: string;
  /** Sends thin events, which name their object and do not hold it. */
  thin?: boolean;
}

const RETRY_DELAYS_MS = [0, 1_000, 5_000, 30_000];

/** Sends events signed as Stripe signs them, and tries again while the receiver is away. */
export class EventSender {
  private readonly dispatcher = new Agent({ connections: 16, headersTimeout: 10_000 });

  constructor(private readonly target: WebhookTarget) {}

  send(type: string, object: AnyObject): void {
    const payload = this.target.thin
      ? {
          object: 'v2.core.event',
          type: `v1.${type}`,
          created: new Date().toISOString(),
          related_object: { id: object.id, type: object.object, url: `/v1/${object.object}s/${object.id}` },
        }
      : { object: 'event', type, created: unixTime(), data: { object } };
    void this.deliver(JSON.stringify({ id: newId('evt'), livemode: false, ...payload }));
  }

  close(): Promise<void> {
    return this.dispatcher.destroy();
  }

  private async deliver(body: string): Promise<void> {
    for (const delay of RETRY_DELAYS_MS) {
      await sleep(delay, undefined, { ref: false });
      if (this.dispatcher.destroyed || (await this.post(body).catch(() => false))) return;
    }
  }

  private async post(body: string): Promise<boolean> {
    const time = unixTime();
    const signature = createHmac('sha256', this.target.secret).update(`${time}.${body}`).digest('hex');
    const headers = { 'content-type': 'application/json', 'stripe-signature': `t=${time},v1=${signature}` };
    const response = await request(this.target.url, {
      method: 'POST',
      headers,
      body,
      dispatcher: this.dispatcher,
    });
    await response.body.dump();
    return response.statusCode < 300;
  }
}
