import { createHash, createHmac, randomBytes } from 'node:crypto';
import { Clock, settle, StatusChecks } from '#platform';
import { RedisQueueClient } from '#queue';
import { WEBHOOKS_QUEUE } from '#topology';
import { signTestWebhook } from '#webhooks';
import { useApps } from '../../support/apps.js';
import { backUp } from '../../support/backup.js';
import { ADMIN_KEY, API_KEY, NAMED_CLIENTS, SUPPORT_KEY } from '../../support/keys.js';
import { acceptPayment, aPayment, untilStatus } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { answerWith, OUTBOUND_ENV, useEndpoints, verifyCall } from '../../support/webhook-endpoints.js';
import type { Responder } from '../../support/webhook-receiver.js';

const DAY = 86_400_000;
const SVIX_SECRET = `whsec_${'abcd'.repeat(8)}`;
const servers = useServers({ each: true });
const apps = useApps(servers, {
  env: {
    ...OUTBOUND_ENV,
    ...NAMED_CLIENTS,
    WEBHOOK_SOURCE_MY_SHOP: 'none',
    WEBHOOK_OPTIONS_MY_SHOP: 'type_header=x-type',
    WEBHOOK_SOURCE_MAIL: `standard:${SVIX_SECRET}`,
  },
});
const { register, publish } = useEndpoints(apps, servers);

const forward = (webhook_topics: string[], respond?: Responder, fields = {}) =>
  register(respond, () => ({ event_types: undefined, webhook_topics, ...fields }));

async function receive(body: string | Buffer = '{}', headers = {}, path = 'my-shop'): Promise<string> {
  const options = { body, headers: { 'x-type': 'order.paid', ...headers }, key: null };
  return (await apps.gateway.request('POST', `/webhooks/${path}`, options)).body.id;
}

async function advance(milliseconds: number) {
  await settle();
  await apps.gateway.get(RedisQueueClient).inspector.advanceClock(milliseconds);
  await settle();
}

const sha1 = (bytes: Buffer) => createHash('sha1').update(bytes).digest('hex');
const refuse = answerWith(500, { 'retry-after': '3600' });

describe('an endpoint with webhook_topics', () => {
  it("gets the sender's bytes, query and kept headers, signed anew", async () => {
    const endpoint = await forward(['#'], undefined, { headers: { 'x-tenant': 'ours' } });
    const bodies = [
      Buffer.alloc(0),
      randomBytes(100),
      randomBytes(20_000),
      randomBytes(7e6),
      randomBytes(7e6),
    ];
    const headers = {
      'content-type': 'image/png',
      'x-shop': 'é',
      'x-tenant': 'theirs',
      cookie: 'a=1',
      'paybelt-source': 'forged',
    };
    const ids = [];
    for (const body of bodies) ids.push(await receive(body, headers, 'my-shop?b=Zo%C3%AB+1&api_key=k'));
    await settle();
    expect(endpoint.receiver.calls).toHaveLength(bodies.length);
    for (const call of endpoint.receiver.calls) {
      const {
        'webhook-id': id,
        'webhook-timestamp': time,
        'webhook-signature': signature,
        cookie,
      } = call.headers;
      const hmac = createHmac('sha256', Buffer.from(endpoint.secret.slice(6), 'base64'));
      expect(signature).toBe(`v1,${hmac.update(`${id}.${time}.`).update(call.bytes).digest('base64')}`);
      expect([sha1(call.bytes), call.path, cookie]).toEqual([
        sha1(bodies[ids.indexOf(id)]),
        '/hooks?a=1&b=Zo%C3%AB+1',
        undefined,
      ]);
      expect(call.headers).toMatchObject({
        host: `127.0.0.1:${endpoint.receiver.port}`,
        'content-type': 'image/png',
        'x-shop': 'é',
        'x-tenant': 'ours',
        'paybelt-source': 'my_shop',
        'paybelt-event-type': 'order.paid',
      });
    }

    const type = `已付😀${'x'.repeat(240)}`;
    const signed = signTestWebhook({ scheme: 'standard', secret: SVIX_SECRET, type });
    const id = await receive(signed.body, { ...signed.headers, 'svix-id': 'theirs' }, 'mail');
    await settle();
    const last = endpoint.receiver.calls.at(-1)!;
    expect(verifyCall(endpoint.secret, last)).toMatchObject({ type });
    expect([last.headers['svix-id'], decodeURI(last.headers['paybelt-event-type'])]).toEqual([
      undefined,
      type,
    ]);
    expect(await endpoint.get(`/deliveries/${id}`)).toMatchObject({ status: 'succeeded', attempts: 1 });
  });

  it('gets only its topics, from when it asked for them, and "*" among event types gets none', async () => {
    await receive();
    await settle();
    const orders = await forward([' My-Shop.order.* ', 'default.#']);
    const events = await register(undefined, () => ({ event_types: ['*'] }));
    expect(await orders.get()).toMatchObject({
      event_types: [],
      webhook_topics: ['my_shop.order.*', 'default.#'],
    });
    const [paid] = [await receive(), await receive('{}', { 'x-type': 'customer.new' })];
    await servers.redis.command('RPUSH', WEBHOOKS_QUEUE, ...Array(600).fill('pushed'));
    const [early] = await publish();
    await settle();
    expect(new Set(orders.receiver.ids()).size).toBe(601);
    expect(orders.receiver.calls.splice(0).filter(({ body }) => body !== 'pushed')).toMatchObject([
      { headers: { 'webhook-id': paid } },
    ]);
    expect(events.receiver.ids()).toEqual([early]);

    await orders.patch({ webhook_topics: null, event_types: ['payment.*'] });
    await events.patch({ webhook_topics: ['*'] });
    const [webhook, [event]] = [await receive(), await publish()];
    await settle();
    expect([orders.receiver.ids(), events.receiver.ids().sort()]).toEqual([
      [event],
      [early, event, webhook].sort(),
    ]);

    for (const webhook_topics of ['#', ['my_shop.order*'], ['my_shop..a'], ['shoop.#'], [7]]) {
      expect((await orders.patch({ webhook_topics })).body).toMatchObject({
        status: 400,
        errors: [{ pointer: '/webhook_topics' }],
      });
    }
  });

  it('retries, and replays one webhook or all since a time', async () => {
    const since = new Date(Date.now() - 1000).toISOString();
    const [earlier] = [await receive(), await receive('{}', { 'x-type': 'other' })];
    await settle();
    const endpoint = await forward(['my_shop.order.#'], refuse);
    const ids = [await receive(), await receive(randomBytes(50_000))];
    await settle();
    endpoint.receiver.respond = answerWith(204);
    await advance(2 * 3_600_000);
    expect(
      endpoint.receiver.calls
        .splice(0)
        .map(({ bytes }) => bytes.length)
        .sort(),
    ).toEqual([2, 2, 50_000, 50_000]);

    expect((await endpoint.post('/replay', { since, only_missed: true })).body).toMatchObject({ count: 1 });
    await endpoint.post('/replay', { event_id: ids[1] });
    await settle();
    expect(endpoint.receiver.ids().sort()).toEqual([earlier, ids[1]].sort());
  });

  it('makes no loop when it points back at Paybelt', async () => {
    const url = `${apps.gateway.url}/webhooks/my-shop`;
    const [, , outside] = [
      await forward(['#'], undefined, { url }),
      await forward(['#'], undefined, { url }),
      await forward(['#']),
    ];
    const id = await receive('{}', { 'paybelt-via': 'ep_of_another_deployment' });
    await settle();
    expect(await servers.database.count('webhook_events')).toBe(3);
    expect(outside.receiver.calls).toMatchObject([
      { headers: { 'webhook-id': id, 'paybelt-via': `ep_of_another_deployment, ${outside.id}` } },
    ]);
  });

  it('keeps from pruning what it still has to get, and nothing else', async () => {
    const disabled = await forward(['default.#']);
    await disabled.post('/disable');
    await servers.redis.command('RPUSH', WEBHOOKS_QUEUE, ...Array(600).fill('owed'));
    await receive();
    await advance(31 * DAY);
    expect(await servers.database.count('webhook_events')).toBe(600);
    await disabled.post('/enable');
    await settle();
    expect(disabled.receiver.calls.map(({ body }) => body)).toEqual(Array(600).fill('owed'));

    // No processor serves the endpoint, so this webhook has no delivery yet.
    await servers.database.query(
      `UPDATE outbound_endpoints SET served_by = 'gone', served_until = '2999-01-01'`,
    );
    await settle();
    expect(await servers.database.count('webhook_events')).toBe(0);
    await servers.redis.command('RPUSH', WEBHOOKS_QUEUE, 'unread');
    await until(() => servers.database.count('webhook_events'));
    await apps.gateway.get(RedisQueueClient).inspector.advanceClock(31 * DAY);
    await expect(settle({ timeout: 300 })).rejects.toThrow('deliver to endpoints');
    await servers.database.query('UPDATE outbound_endpoints SET served_by = NULL');
    await settle();
    expect(disabled.receiver.calls.at(-1)!.body).toBe('unread');
  });

  it('gets nothing of an erased webhook, and no answer quotes it. One that comes later is forwarded once', async () => {
    const endpoint = await forward(['#'], (response, { body }) =>
      response.writeHead(400, { 'retry-after': '3600' }).end(body),
    );
    const payment = await acceptPayment(apps.gateway, aPayment());
    await untilStatus(apps.gateway, payment, 'recorded');
    const body = JSON.stringify({ payment, name: 'Quixote' });
    const id = await receive(body);
    await settle();
    expect(await servers.database.count('outbound_attempts', "response LIKE '%Quixote%'")).toBe(1);
    await apps.gateway.request('POST', `/admin/payments/${payment}/redact`);
    await settle();
    const late = await receive(body);
    await advance(2 * 3_600_000);

    expect(endpoint.receiver.calls).toMatchObject(
      [id, late].map((each) => ({ body, headers: { 'webhook-id': each } })),
    );
    expect(await servers.database.count('outbound_attempts', 'response IS NOT NULL')).toBe(0);
    expect(await servers.database.count('webhook_events', 'bytes > 0')).toBe(0);
    const copies = String(await servers.redis.command('HVALS', '{paybelt:commits}:copies'));
    expect([copies.includes(late.slice(3)), copies.includes(btoa(body))]).toEqual([true, false]);
    expect(await endpoint.get(`/deliveries/${id}`)).toMatchObject({ status: 'failed' });
    expect((await endpoint.post('/replay', { event_id: id })).status).toBe(409);
  });
});

it('puts back the endpoints and webhooks that MySQL has lost, and forwards those again', async () => {
  await settle();
  const restore = await backUp(servers.database);
  const endpoint = await forward(['#'], refuse);
  await endpoint.patch({ header_changes: { 'x-key': 'k' } });
  const bodies = [randomBytes(100), randomBytes(300_000)];
  for (const body of bodies) await receive(body);
  await settle();
  endpoint.receiver.calls.length = 0;
  endpoint.receiver.respond = answerWith(200);
  await restore();
  await settle();
  expect(endpoint.receiver.calls.map(({ bytes, headers }) => [sha1(bytes), headers['x-key']]).sort()).toEqual(
    bodies.map((body) => [sha1(body), 'k']).sort(),
  );
});

describe('GET /webhook-events', () => {
  it('gives each webhook once and in order, by topic, and hides client secrets from all but an admin', async () => {
    const binary = Buffer.from([0xff, 0, 0xfe]);
    const ids = [];
    for (const body of [
      '{"client_secret":"hunter2"}',
      binary,
      'x'.repeat(900_000),
      'y'.repeat(900_000),
      '5',
    ]) {
      ids.push(await receive(body));
      await receive('{}', { 'x-type': 'other' });
    }
    await settle();
    const get = (path: string, key = SUPPORT_KEY) =>
      apps.gateway.request('GET', `/webhook-events${path}`, { key });
    const seen = [];
    let page = { data: [] as any[], next_cursor: '0', has_more: true };
    while (page.has_more) {
      page = (await get(`?topic=My-Shop.order.*,mail.%23&limit=2&after=${page.next_cursor}`)).body;
      seen.push(...page.data);
    }
    expect(seen.map(({ id }) => id)).toEqual(ids);
    expect(seen.slice(0, 2)).toMatchObject([
      { body: '{"client_secret":"[hidden]"}', event_type: 'order.paid' },
      { body: null },
    ]);
    expect((await get(`/${ids[0]}/body`)).text).toBe('{"client_secret":"[hidden]"}');
    const download = await fetch(`${apps.gateway.url}/webhook-events/${ids[1]}/body`, {
      headers: { authorization: `Bearer ${SUPPORT_KEY}` },
    });
    expect(Buffer.from(await download.arrayBuffer())).toEqual(binary);
    expect((await get('?limit=1', ADMIN_KEY)).text).toContain('hunter2');

    const later = await receive();
    await settle();
    expect((await get(`?after=${page.next_cursor}`)).body).toMatchObject({
      data: [{ id: later }],
      has_more: false,
    });
    const refused = [
      await get('', API_KEY),
      await get('?after=x'),
      await get('?topic=a*'),
      await get('?topic=a&topic=b'),
    ];
    expect(refused.map(({ status }) => status)).toEqual([403, 400, 400, 400]);
  });
});

describe('the status', () => {
  const kinds = async () => {
    const checks = apps.gateway.get(StatusChecks).all;
    const problems = (await Promise.all(checks.map((check) => check()))).flat();
    return problems.map(({ kind }) => kind).filter((kind) => /^(endpoint|webhooks|deliveries)_/.test(kind));
  };

  it('names each way in which webhooks stop', async () => {
    const [disabled] = [await forward(['#']), await forward(['#'], refuse)];
    await disabled.post('/disable');
    expect(await kinds()).toEqual([]);
    await receive();
    await advance(360_000);
    expect(await kinds()).toEqual(['endpoint_disabled', 'endpoint_failing']);

    await apps.processor.close();
    await disabled.post('/enable');
    await apps.gateway.get(RedisQueueClient).inspector.advanceClock(360_000);
    await apps.gateway.get(Clock).sync();
    expect(await kinds()).toEqual(['endpoint_failing', 'deliveries_overdue']);

    await servers.redis.command('CONFIG', 'SET', 'maxmemory', '32mb');
    await servers.redis.command('SETRANGE', 'ballast', `${21 * 2 ** 20}`, 'x');
    await until(async () => (await receive()) === undefined);
    expect(await kinds()).toContain('webhooks_refused');
  });
});
