import { Controller } from '@nestjs/common';
import { EventPattern } from '@nestjs/microservices';
import { Database, settle } from '#platform';
import { PermanentError, RedisQueueClient } from '#queue';
import { WEBHOOKS_EXCHANGE, WEBHOOKS_QUEUE } from '#topology';
import { signTestWebhook, WebhookStore } from '#webhooks';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import { addRedactedIds, findRedactedPayments } from '../../../libs/webhooks/src/erasure/redacted-ids.js';
import { useApps } from '../../support/apps.js';
import { gate } from '../../support/gate.js';
import { NAMED_CLIENTS, SUPPORT_KEY } from '../../support/keys.js';
import { acceptPayment, aCharge, aPayment, untilStatus, whereId } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { firstEventOf, OUTBOUND_ENV, useEndpoints } from '../../support/webhook-endpoints.js';

const NAME = 'Quixote';

@Controller()
class BrokenListener {
  @EventPattern<string>('broken', { exchange: WEBHOOKS_EXCHANGE, topics: ['bank.charge.#'] })
  handle() {
    throw new PermanentError('Not now');
  }
}

let simulator: Simulator;
beforeAll(async () => (simulator = await startSimulator()));
const servers = useServers({ each: true });
const apps = useApps(servers, {
  env: () => ({ ...simulator.env, ...OUTBOUND_ENV, ...NAMED_CLIENTS, WEBHOOK_SOURCE_BANK: 'stripe:secret' }),
  processor: { controllers: [BrokenListener] },
});
afterAll(() => simulator.close());
const { register } = useEndpoints(apps, servers);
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
  // Retry-After keeps an automatic retry from being under way during the redaction.
  const endpoint = await register((response, { body }) =>
    response.writeHead(400, { 'retry-after': '3600' }).end(body.slice(200)),
  );
  const id = await storePayer();
  const eventId = firstEventOf(id);
  await endpoint.afterAttempts(eventId, 1);
  // The first release stored each event's body with its delivery.
  const data = { id, last_name: NAME, metadata: { mail: NAME }, amount: '1.0000' };
  await servers.database.query(
    `INSERT INTO outbound_deliveries (endpoint, event_id, event_type, created_at, next_attempt_at, body)
     VALUES (?, ?, 'payment.succeeded', UTC_TIMESTAMP(), UTC_TIMESTAMP(), ?)`,
    [endpoint.seq, eventId.replace(/0$/, '7'), JSON.stringify({ data })],
  );
  await endpoint.afterAttempts(eventId.replace(/0$/, '7'), 1);
  expect(await copiesOfName()).toBeGreaterThanOrEqual(2);

  endpoint.receiver.respond = (response) => response.end();
  await redact(id);
  endpoint.receiver.calls.length = 0;
  expect((await endpoint.post('/replay', { since: '2020-01-01' })).body.count).toBe(2);
  await settle();
  expect(new Set(endpoint.receiver.ids()).size).toBe(2);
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

it('keeps no answer that quotes the payer and comes after the redaction', async () => {
  const redaction = gate();
  const endpoint = await register((response, { body }) =>
    redaction.opened.then(() => response.writeHead(400, { 'retry-after': '3600' }).end(body.slice(200))),
  );
  const id = await storePayer();
  await storePayer();
  await endpoint.receiver.untilCalls(2);
  await redact(id);
  redaction.open();
  await settle();
  const delivery = await endpoint.get(`/deliveries/${firstEventOf(id)}`);
  expect(delivery).toMatchObject({ attempt_log: [{ status_code: 400, response: null }] });
  expect([JSON.stringify(delivery).includes(NAME), await copiesOfName()]).toEqual([false, 1]);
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
  await until(async () => (await servers.database.count('webhook_tasks')) === 0);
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

describe('webhooks that name neither id of the payment', () => {
  const PROVIDER_QUEUE = 'stripe-events';
  const stripeEvent = (id: string, type: string, object: object) =>
    receive({
      id,
      type,
      created: Math.floor(Date.now() / 1000),
      data: { object: { ...object, name: NAME } },
    });
  const queuedCopies = async (name: string) => {
    const states = ['waiting', 'delayed', 'dead'] as const;
    const pages = await Promise.all(states.map((state) => queue().inspector.list(name, { state })));
    return pages.flatMap(({ messages }) => messages).filter(({ preview }) => preview.includes(NAME)).length;
  };
  const untilErased = (queues: string[]) =>
    until(async () => {
      expect(await Promise.all(queues.map(queuedCopies))).toEqual(queues.map(() => 0));
      return (await copiesOfName()) === 0;
    });

  it('are erased by its charge, refund or dispute, in their rows, in subscriptions and in dead letters, and later ones once the provider has read them', async () => {
    await queue().bind(WEBHOOKS_EXCHANGE, 'idle', { topics: ['bank.charge.#', 'bank.note'] });
    const id = await acceptPayment(apps.gateway, aCharge('pm_card_visa', { amount: 10 }));
    const payment = await untilStatus(apps.gateway, id, 'succeeded');
    const { body: refund } = await apps.gateway.request('POST', `/payments/${id}/refunds`, {
      headers: { 'idempotency-key': 'refund', prefer: 'wait=20' },
      body: { amount: 1 },
    });
    await settle();
    const won = { status: 'won', amount: '1.0000', reason: null, provider_id: 'dp_0123456789' };
    await servers.database.query(`UPDATE payments SET dispute = ? WHERE ${whereId(id)}`, [
      JSON.stringify(won),
    ]);

    await stripeEvent('before-link', 'charge.updated', { id: 'ch_0123456789' });
    await stripeEvent('link', 'charge.succeeded', {
      id: 'ch_0123456789',
      payment_intent: payment.provider_id,
    });
    for (const about of [refund.id, refund.provider_id, won.provider_id]) {
      await stripeEvent(`about-${about.length}-${about[1]}`, 'note', { about });
    }
    const stranger = await receive({ id: 'stranger', type: 'other', charge: 'ch_01234567890' });
    const store = jest.spyOn(apps.processor.get(WebhookStore), 'store');
    store.mockRejectedValue(new PermanentError('Not now'));
    await receive({ id: 'unstored', name: NAME, padding: '.'.repeat(70_000), charge: 'ch_0123456789' });
    await receive({ id: 'unstored-stranger' });
    store.mockRestore();
    const queues = ['idle', 'broken', WEBHOOKS_QUEUE];
    await until(async () => (await Promise.all(queues.map(queuedCopies))).join() === '5,2,1');

    await redact(id);
    await untilErased(queues);
    const stats = await Promise.all(queues.map((name) => queue().inspector.stats(name)));
    expect(stats).toMatchObject([{ waiting: 5 }, { dead: 2 }, { dead: 1 }]);
    const { body } = await apps.gateway.request('GET', `/admin/webhooks/deliveries/${stranger}`);
    expect(body.redacted_at).toBeNull();

    await settle();
    await queue().inspector.pause(PROVIDER_QUEUE);
    await stripeEvent('late-charge', 'charge.updated', { id: 'ch_0123456789' });
    const dispute = { id: 'dp_9876543210', status: 'needs_response', amount: 900, currency: 'usd' };
    await stripeEvent('new-dispute', 'charge.dispute.created', {
      ...dispute,
      payment_intent: payment.provider_id,
    });
    expect(await copiesOfName()).toBe(0);
    await queue().inspector.untilIdle('broken');

    await queue().inspector.advanceClock(60_000);
    await untilErased(['idle', 'broken']);
    expect(await queuedCopies(PROVIDER_QUEUE)).toBe(1);
    await queue().inspector.resume(PROVIDER_QUEUE);
    await until(
      async () =>
        (await untilStatus(apps.gateway, payment.id, 'succeeded')).dispute.status === dispute.status,
    );
  });
});

it('looks up only the words of a new webhook that have the shape of an erased id', async () => {
  const [payment, ids] = [`pay_${'ab'.repeat(20)}`, ['pi_0123456789', '5O190127TN364715T']];
  const others = Array.from({ length: 200 }, (_, n) => `cus_${`${n}`.padStart(14, '0')}`);
  const webhooks = [...ids, 'pi_9876543210'].map((id) => ({
    id,
    scheme: 'none',
    body: Buffer.from(JSON.stringify([...others, id])),
  }));
  await apps.processor.get(Database).run(async (manager) => {
    await addRedactedIds(manager, payment, ids);
    const query = jest.spyOn(manager, 'query');
    const found = await findRedactedPayments(manager, webhooks);
    expect(
      found
        .get(payment)!
        .map(({ id }) => id)
        .sort(),
    ).toEqual(ids.toSorted());
    expect(query.mock.calls.join()).toContain('pi_9876543210');
    expect(query.mock.calls.join()).not.toContain('cus_');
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
