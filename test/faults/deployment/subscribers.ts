import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { type ListenerOptions, RedisQueueServer } from '#queue';
import { PAYMENT_EVENTS_EXCHANGE, type StoredWebhook, WEBHOOKS_EXCHANGE } from '#topology';
import type { PaymentEvent } from '#payments';
import { ADMIN_KEY } from '../../support/keys.js';
import { Inbox } from '../checker/inbox.js';
import { WEBHOOK_SOURCE } from '../load/client.js';

const ENDPOINT_TYPES = [
  ['payment.pending', 'payment.succeeded', 'payment.failed'],
  ['payment.succeeded', 'refund.succeeded'],
];

/** What a user hangs on Paybelt: a queue on each exchange, and endpoints for outbound webhooks. */
export class Subscribers {
  private readonly ofQueue = new Inbox('the queue on payment events');
  private readonly ofEndpoints = ENDPOINT_TYPES.map(
    (types, index) => new Inbox(`endpoint ${index + 1}`, types),
  );
  readonly ofPayments = [this.ofQueue, ...this.ofEndpoints];
  readonly ofWebhooks = new Inbox('the queue on webhooks');
  private server?: RedisQueueServer;
  private readonly receiver = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    json(request).then(
      (body) => {
        const { type, data } = body as PaymentEvent;
        this.ofEndpoints[Number(request.url!.slice(1))].add(type, data.id);
        response.end();
      },
      () => response.destroy(),
    );
  });

  async start(redisUrl: string, gatewayUrl: string) {
    const server = (this.server = new RedisQueueServer({ url: redisUrl }));
    const listen = <Data>(queue: string, options: ListenerOptions, take: (data: Data) => void) =>
      server.addHandler(queue, async (batch: Data[]) => batch.forEach(take), true, {
        batch: 1000,
        linger: 20,
        dedupeWindow: 10_000,
        ...options,
      });
    listen<PaymentEvent>('audit-payments', { exchange: PAYMENT_EVENTS_EXCHANGE }, ({ type, data }) =>
      this.ofQueue.add(type, data.id),
    );
    listen<StoredWebhook>(
      'audit-webhooks',
      { exchange: WEBHOOKS_EXCHANGE, topics: [`${WEBHOOK_SOURCE.name}.#`] },
      ({ event_type, delivery_id }) => this.ofWebhooks.add(event_type!, delivery_id),
    );
    await new Promise<void>(
      (resolve, reject) => void server.listen((error) => (error ? reject(error) : resolve())),
    );

    await once(this.receiver.listen(0, '127.0.0.1'), 'listening');
    const { port } = this.receiver.address() as AddressInfo;
    for (const [index, types] of ENDPOINT_TYPES.entries()) {
      const response = await fetch(`${gatewayUrl}/admin/endpoints`, {
        method: 'POST',
        headers: { authorization: `Bearer ${ADMIN_KEY}`, 'content-type': 'application/json' },
        body: JSON.stringify({ url: `http://127.0.0.1:${port}/${index}`, event_types: types }),
      });
      if (!response.ok) throw new Error(`An endpoint was refused: ${await response.text()}`);
    }
  }

  async close() {
    this.receiver.close().closeAllConnections();
    await this.server?.close();
  }
}
