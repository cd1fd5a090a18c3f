import { RedisQueueClient } from '#queue';
import { OUTBOUND_EVENTS_QUEUE, WEBHOOK_CHORES_QUEUE, WEBHOOKS_QUEUE } from '#topology';
import { signTestWebhook, WebhookChores } from '#webhooks';
import { useApps } from '../support/apps.js';
import { NAMED_CLIENTS, SUPPORT_KEY } from '../support/keys.js';
import { acceptPayment, aPayment, untilStatus, whereId } from '../support/payments.js';
import { until } from '../support/until.js';
import { useServers } from '../support/use-servers.js';
import { firstEventOf, OUTBOUND_ENV, useEndpoints } from '../support/webhook-endpoints.js';

const NAME = 'Quixote';
const servers = useServers();
const apps = useApps(servers, {
  env: { ...OUTBOUND_ENV, ...NAMED_CLIENTS, WEBHOOK_SOURCE_BANK: 'stripe:secret' },
});
const { register, idle } = useEndpoints(apps, servers);
const queue = () => apps.gateway.get(RedisQueueClient);

async function storePayer() {
  const id = await acceptPayment(apps.gateway, aPayment({ last_name: NAME, metadata: { mail: NAME } }));
  await untilStatus(apps.gateway, id, 'recorded');
  return id;
}

async function redact(id: string) {
  await apps.gateway.request('POST', `/admin/payments/${id}/redact`);
  await until(() => servers.database.count('payments', `${whereId(id)} AND redacted_at IS NOT NULL`));
}

async function receive(event: object, query = '') {
  const signed = signTestWebhook({ scheme: 'stripe', secret: 'secret', body: JSON.stringify(event) });
  const { body } = await apps.gateway.request('POST', `/webhooks/bank${query}`, { ...signed, key: null });
  await queue().inspector.untilIdle(WEBHOOKS_QUEUE);
  return body.id as string;
}

async function copiesOfName() {
  const tables = ['webhook_events', 'outbound_deliveries', 'outbound_attempts'];
  const rows = await Promise.all(tables.map((table) => servers.database.query(`SELECT * FROM ${table}`)));
  return rows.flat().filter((row) => Object.values(row).join().includes(NAME)).length;
}

it('leaves the payer in no outbound delivery, and no replay sends the name', async () => {
  const endpoint = await register((response, { body }) => response.writeHead(400).end(body.slice(200)));
  const id = await storePayer();
  const eventId = firstEventOf(id);
  await endpoint.afterAttempts(eventId, 1);
  // The first release left events with the payer's name in Redis.
  const leaveOldEvent = (revision: number) =>
    queue().enqueue(OUTBOUND_EVENTS_QUEUE, {
      id: eventId.replace(/0$/, `${revision}`),
      type: 'payment.succeeded',
      timestamp: new Date(),
      data: { id, last_name: NAME, metadata: { mail: NAME }, amount: '1.0000' },
    });
  await leaveOldEvent(7);
  await endpoint.afterAttempts(eventId.replace(/0$/, '7'), 1);
  expect(await copiesOfName()).toBeGreaterThanOrEqual(2);

  endpoint.receiver.respond = (response) => response.end();
  await redact(id);
  endpoint.receiver.calls.length = 0;
  await leaveOldEvent(8);
  await queue().inspector.untilIdle(OUTBOUND_EVENTS_QUEUE);
  expect((await endpoint.post('/replay', { since: '2020-01-01' })).body.count).toBe(3);
  await until(() => new Set(endpoint.receiver.ids()).size === 3);
  await idle();
  expect(await copiesOfName()).toBe(0);
  for (const { body } of endpoint.receiver.calls) {
    expect(JSON.parse(body).data).toMatchObject({
      id,
      last_name: null,
      metadata: null,
      amount: expect.any(String),
    });
  }
});

it('erases the received webhooks that name the payment, also those that come later', async () => {
  const [id, other] = [await storePayer(), await storePayer()];
  await servers.database.query(
    `UPDATE payments SET provider = 'stripe', provider_id = 'pi_0123456789' WHERE ${whereId(id)}`,
  );
  const receiveAll = async (round: string) => [
    await receive({ id: `${round}-first`, metadata: { id }, name: NAME }),
    await receive({ id: `${round}-second`, payments: [other, id], name: NAME }),
    await receive({ id: `${round}-dispute`, payment_intent: 'pi_0123456789', name: NAME }),
    await receive({ id: `${round}-query` }, `?payment=${id}&name=${NAME}`),
  ];
  const [first] = await receiveAll('early');
  const unrelated = await receive({ id: 'unrelated', metadata: { other }, payment_intent: 'pi_01234567890' });
  // These push the webhooks beyond what the redaction's own transaction searches.
  await servers.redis.command('RPUSH', WEBHOOKS_QUEUE, ...Array(2100).fill('filler'));
  await queue().inspector.untilIdle(WEBHOOKS_QUEUE);
  expect(await copiesOfName()).toBe(4);

  await redact(id);
  await apps.processor.get(WebhookChores).sweep();
  await until(async () => (await servers.database.count('webhook_tasks')) === 0);
  await queue().inspector.untilIdle(WEBHOOK_CHORES_QUEUE);
  await receiveAll('early');
  await receiveAll('late');
  expect(await copiesOfName()).toBe(0);
  expect(await servers.database.count('webhook_events', 'redacted_at IS NOT NULL')).toBe(8);

  const path = '/admin/webhooks/deliveries';
  expect((await apps.gateway.request('GET', `${path}/${first}`)).body).toMatchObject({
    body: '',
    redacted_at: expect.any(String),
  });
  expect((await apps.gateway.request('POST', `${path}/${first}/replay`)).status).toBe(409);
  expect(await apps.gateway.request('POST', `${path}/${unrelated}/replay`)).toMatchObject({
    status: 200,
    body: { queues: [] },
  });
});

it("hides a payment's client secret from a viewer", async () => {
  const secret = 'pi_1_secret_hunter2';
  const id = await receive({
    id: 'action',
    client_secret: secret,
    url: `https://example.com/?payment_intent_client_secret=${secret}&a=1`,
  });
  const path = `/admin/webhooks/deliveries/${id}`;
  const { text } = await apps.gateway.request('GET', path, { key: SUPPORT_KEY });
  expect(text).toContain('&a=1');
  expect(text).not.toContain('hunter2');
  expect((await apps.gateway.request('GET', `${path}/body`, { key: SUPPORT_KEY })).status).toBe(403);
  expect((await apps.gateway.request('GET', path)).text).toContain(secret);
});
