import { randomBytes } from 'node:crypto';
import { QueueRecord, RedisQueueClient } from '#queue';
import { OUTBOUND_TURNS_QUEUE, PAYMENT_EVENTS_EXCHANGE } from '#topology';
import type { TestGateway } from './apps.js';
import type { TestDatabase } from './database.js';
import { type Receiver, type Responder, startReceiver } from './webhook-receiver.js';

export const OUTBOUND_ENV = { SECRETS_KEY: 'ab'.repeat(32), OUTBOUND_ALLOW_CIDRS: '127.0.0.1/32' };

/** Endpoints, each with a receiver of its own, that are deleted after each test. */
export function useEndpoints(apps: { gateway: TestGateway }, servers: { database: TestDatabase }) {
  const made: { id: string; receiver: Receiver }[] = [];
  const queue = () => apps.gateway.get(RedisQueueClient);

  afterEach(async () => {
    for (const { id, receiver } of made.splice(0)) {
      await apps.gateway.request('DELETE', `/admin/endpoints/${id}`);
      receiver.close();
    }
  });

  async function register(respond?: Responder, fields: (receiver: Receiver) => object = () => ({})) {
    const receiver = await startReceiver(respond);
    const body = { url: `${receiver.url}/hooks?a=1`, event_types: ['payment.*'], ...fields(receiver) };
    const created = await apps.gateway.request('POST', '/admin/endpoints', { body });
    made.push({ id: created.body.id, receiver });
    expect(created.status).toBe(201);
    const { id, secret } = created.body as { id: string; secret: string };
    const [{ seq }] = await servers.database.query('SELECT seq FROM outbound_endpoints WHERE id = ?', [id]);
    return {
      id,
      seq: seq as number,
      secret,
      receiver,
      get: async (path = '') => (await apps.gateway.request('GET', `/admin/endpoints/${id}${path}`)).body,
      post: (path: string, body?: object) =>
        apps.gateway.request('POST', `/admin/endpoints/${id}${path}`, { body }),
      /** As if the time of its next retries had come. */
      async skipAhead() {
        await servers.database.query(
          `UPDATE outbound_deliveries SET next_attempt_at = UTC_TIMESTAMP(3) WHERE endpoint = ? AND status = 'pending'`,
          [seq],
        );
        await queue().enqueue(
          OUTBOUND_TURNS_QUEUE,
          new QueueRecord({ endpoint: seq }, { orderKey: String(seq) }),
        );
      },
    };
  }

  /** Publishes payment events as the processor does, and gives their ids. */
  async function publish(count = 1, type = 'payment.recorded') {
    const ids = Array.from({ length: count }, () => `evt_${randomBytes(20).toString('hex')}_0`);
    const timestamp = new Date().toISOString();
    const events = ids.map((id) => ({
      topic: type,
      data: new QueueRecord({ id, type, timestamp, data: {} }, { id }),
    }));
    await queue().broadcastAll(PAYMENT_EVENTS_EXCHANGE, events);
    return ids;
  }

  return { register, publish };
}
