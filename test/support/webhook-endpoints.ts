import { Webhook } from 'standardwebhooks';
import type { TestGateway } from './apps.js';
import { JOHN, postBatch } from './payments.js';
import { until } from './until.js';
import type { TestServers } from './use-servers.js';
import { type ReceivedCall, type Receiver, type Responder, startReceiver } from './webhook-receiver.js';

export const OUTBOUND_ENV = { SECRETS_KEY: 'ab'.repeat(32), OUTBOUND_ALLOW_CIDRS: '127.0.0.1/32' };

export const verifyCall = (secret: string, { body, headers }: ReceivedCall) =>
  new Webhook(secret).verify(body, headers);

export const firstEventOf = (paymentId: string) => `${paymentId.replace('pay_', 'evt_')}_0`;

export const answerWith =
  (status: number, headers = {}): Responder =>
  (response) =>
    response.writeHead(status, headers).end("it's no");

/** Endpoints, each with a receiver of its own, that are deleted after each test. */
export function useEndpoints(
  apps: { gateway: TestGateway },
  servers: Pick<TestServers, 'database' | 'each'>,
) {
  const made: { id: string; receiver: Receiver }[] = [];
  let payments = 0;

  afterEach(async () => {
    for (const { id, receiver } of made.splice(0)) {
      if (!servers.each) await apps.gateway.request('DELETE', `/admin/endpoints/${id}`);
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
    const get = async (path = '') =>
      (await apps.gateway.request('GET', `/admin/endpoints/${id}${path}`)).body;
    const post = (path: string, body?: object) =>
      apps.gateway.request('POST', `/admin/endpoints/${id}${path}`, { body });
    return {
      id,
      seq: seq as number,
      secret,
      receiver,
      get,
      post,
      patch: (body: object) => apps.gateway.request('PATCH', `/admin/endpoints/${id}`, { body }),
      /** Resolves to the delivery, once it has had so many attempts. */
      afterAttempts: (eventId: string, attempts: number) =>
        until(async () => {
          const delivery = await get(`/deliveries/${eventId}`);
          return delivery.attempts === attempts && delivery;
        }),
      /** Sends a test event, and resolves to the receiver's call. */
      async test() {
        const { event_id } = (await post('/test')).body;
        return until(() => receiver.calls.find(({ headers }) => headers['webhook-id'] === event_id));
      },
    };
  }

  /** Posts new payments, and resolves to the ids of their `payment.recorded` events. */
  async function publish(count = 1) {
    const ids: string[] = [];
    while (ids.length < count) {
      const length = Math.min(500, count - ids.length);
      const batch = Array.from({ length }, () => ({ ...JOHN, payment_ref_no: `${++payments}` }));
      const { body } = await postBatch(apps.gateway, batch, `events-${payments}`);
      ids.push(...body.payments.map(({ id }: { id: string }) => firstEventOf(id)));
    }
    return ids;
  }

  return { register, publish };
}
