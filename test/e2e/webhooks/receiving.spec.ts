import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type IncomingMessage, request as httpRequest } from 'node:http';
import { resolve } from 'node:path';
import { brotliCompressSync, deflateSync, gzipSync } from 'node:zlib';
import { parse } from 'dotenv';
import { transformSync } from '@swc/core';
import { Controller } from '@nestjs/common';
import { EventPattern, Payload } from '@nestjs/microservices';
import { Metrics, settle } from '#platform';
import { QueueUnavailableError, RedisQueueClient } from '#queue';
import { MAX_WEBHOOK_BYTES, type StoredWebhook } from '#topology';
import { BUILT_IN_SCHEMES, signTestWebhook } from '#webhooks';
import { WebhookIntake } from '../../../libs/webhooks/src/inbound/webhook-intake.js';
import { bootGateway, useApps } from '../../support/apps.js';
import { runPaybelt } from '../../support/paybelt-process.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const [SECRET, OLDER] = ['0a1b'.repeat(8), '2c3d'.repeat(8)];
const OPTIONS: Record<string, Record<string, string>> = {
  square: { url: 'https://example.com/webhooks/square' },
  hmac: { id_field: 'id' },
  token: { id_header: 'x-id', header: 'x-pass' },
};
const SCHEME_NAMES = BUILT_IN_SCHEMES.map(({ name }) => name).filter(
  (name) => !['none', 'basic', 'paypal'].includes(name),
);
const heard: StoredWebhook[] = [];
const printed = jest.fn();
const log: string[] = [];

@Controller()
class Listener {
  @EventPattern('all-github', { exchange: 'webhooks', topics: ['github.#'] })
  hear(@Payload() webhook: StoredWebhook) {
    heard.push(webhook);
  }
}

const DOCS = readFileSync('docs/webhooks.md', 'utf8');

function listenerOfTheDocs() {
  const [, source] = DOCS.match(/```ts\n(@Controller[^]*?)```/)!;
  const jsc = {
    parser: { syntax: 'typescript', decorators: true },
    transform: { legacyDecorator: true },
  } as const;
  const { code } = transformSync(source.replace('export ', ''), { jsc: { ...jsc, target: 'es2022' } });
  const names = { Controller, EventPattern, Payload, console: { log: printed } };
  return new Function(...Object.keys(names), `${code}; return OrdersListener`)(...Object.values(names));
}

const servers = useServers();
const apps = useApps(servers, {
  env: {
    ...Object.fromEntries(
      SCHEME_NAMES.flatMap((name) => [
        [`WEBHOOK_SOURCE_${name.toUpperCase()}`, name],
        [`WEBHOOK_SECRET_${name.toUpperCase()}`, SECRET],
        [`WEBHOOK_OLD_SECRET_${name.toUpperCase()}`, OLDER],
      ]),
    ),
    ...Object.fromEntries(
      Object.entries(OPTIONS).map(([name, options]) => [
        `WEBHOOK_OPTIONS_${name.toUpperCase()}`,
        Object.entries(options)
          .map((pair) => pair.join('='))
          .join(),
      ]),
    ),
    WEBHOOK_SOURCE_BASIC: 'basic:shop:pass',
    WEBHOOK_SOURCE_NONE: 'none',
    WEBHOOK_SOURCE_DEFAULT: 'none',
    WEBHOOK_SOURCE_MY_SHOP: `shopify:${SECRET}`,
  },
  gateway: { log: (line) => log.push(line) },
  processor: { controllers: [Listener, listenerOfTheDocs()] },
});

type Draft = Partial<Parameters<typeof signTestWebhook>[0]> & { source?: string; headers?: object };

function send(scheme: string, { source = scheme, headers: extra, ...draft }: Draft = {}) {
  const { headers, body } = signTestWebhook({ scheme, secret: SECRET, options: OPTIONS[scheme], ...draft });
  return apps.gateway.request('POST', `/webhooks/${source}`, {
    headers: { ...headers, ...extra },
    body,
    key: null,
  });
}

const admin = async (path: string) => (await apps.gateway.request('GET', `/admin/webhooks/${path}`)).body;
const sha1 = (bytes: Buffer) => createHash('sha1').update(bytes).digest('hex');

const drained = () => settle({ timeout: 120_000 });

async function rows(columns = '*') {
  await drained();
  return servers.database.query(`SELECT ${columns} FROM webhook_events ORDER BY seq`);
}

function open(path: string, headers = {}) {
  const request = httpRequest(apps.gateway.url + path, { method: 'POST', headers, agent: false });
  const status = once(request, 'response').then(
    ([response]: IncomingMessage[]) => response.resume().statusCode,
  );
  return { request: request.on('error', () => {}), status };
}

beforeEach(async () => {
  await drained();
  await servers.database.query('DELETE FROM webhook_events');
  heard.length = 0;
});

describe('a signed webhook', () => {
  it.each(SCHEME_NAMES)('in %s is stored once, under either secret', async (scheme) => {
    const draft = { id: 'one', type: 'thing.done' };
    const { body, deliveryId } = signTestWebhook({
      scheme,
      secret: SECRET,
      options: OPTIONS[scheme],
      ...draft,
    });
    expect((await send(scheme, { ...draft, body })).status).toBe(200);
    const repeats = await Promise.all(
      [SECRET, OLDER].map((secret) => send(scheme, { ...draft, body, secret })),
    );
    expect(repeats.map(({ status }) => status)).toEqual([200, 200]);
    expect((await send(scheme, { secret: 'ffff' })).status).toBe(401);
    expect(await rows()).toMatchObject([
      { source: scheme, scheme, delivery_id: deliveryId, event_type: 'thing.done', body },
    ]);
  });

  it('is told apart by every character of its id, and by its source', async () => {
    const ids = [
      'a',
      'A',
      'á',
      'a ',
      "a'\\?",
      '\ud800',
      '\ud801',
      `${'x'.repeat(300)}1`,
      `${'x'.repeat(300)}2`,
    ];
    const bodies = [
      ...ids.map((id) => JSON.stringify({ id })),
      '{"id":9007199254740993}',
      '{"id":9007199254740992}',
    ];
    for (const body of [...bodies, ...bodies]) await send('stripe', { body });
    await send('github', { id: 'a' });
    const stored = (await rows()).map((row) => row.delivery_id);
    expect(stored).toHaveLength(bodies.length + 1);
    expect(stored).toEqual(
      expect.arrayContaining([...ids.slice(0, 5), '9007199254740993', '9007199254740992']),
    );
  });

  it('without the id that its options name is stored each time, with one warning', async () => {
    for (let n = 0; n < 2; n++) await send('hmac', { body: '{}' });
    expect(await rows()).toHaveLength(2);
    const warnings = log.filter((line) => line.includes('has no id')).map((line) => JSON.parse(line));
    expect(warnings.filter(({ source }) => source === 'hmac')).toMatchObject([{ id_field: 'id' }]);
  });

  it('keeps its headers, less credentials', async () => {
    const credentials = ['authorization', 'proxy-authorization', 'cookie', 'x-api-key', 'x-gitlab-token'];
    const headers = {
      ...Object.fromEntries(credentials.map((name) => [name, 'hunter2'])),
      'x-event-key': 'repo:push',
      'paypal-auth-algo': 'SHA256withRSA',
      'x-shop': `it's \\'"?\\`,
    };
    const { body } = await send('github', { type: 'push', headers });
    expect(JSON.stringify(await rows())).not.toContain('hunter2');
    expect((await admin(`deliveries/${body.id}`)).headers).toMatchObject({
      'x-shop': headers['x-shop'],
      'x-github-event': 'push',
      'x-event-key': 'repo:push',
      'paypal-auth-algo': 'SHA256withRSA',
    });
  });

  it("is stored without its source's secret, wherever that was sent", async () => {
    await send('token');
    await send('basic', { secret: 'shop:pass' });
    await send('none', { source: `token?order=1&token=${SECRET}` });
    const stored = await rows('source, query, headers');
    expect(stored).toMatchObject([{ source: 'token' }, { source: 'basic' }, { query: 'order=1' }]);
    expect(JSON.stringify(stored)).not.toMatch(new RegExp(`${SECRET}|Basic `));
  });

  it('gets the answer that Slack or Adyen expects', async () => {
    expect((await send('slack', { body: '{"type":"url_verification","challenge":"c1"}' })).text).toBe('c1');
    expect(await send('slack', { body: 'command=%2Fpay' })).toMatchObject({ status: 200, text: '' });
    const notificationItems = ['AUTHORISATION', 'CAPTURE'].map((eventCode) => ({
      NotificationRequestItem: { eventCode },
    }));
    expect((await send('adyen', { body: JSON.stringify({ notificationItems }) })).text).toBe('[accepted]');
    expect(
      (await rows()).slice(2).map((row) => [row.event_type, JSON.parse(row.headers)['paybelt-item']]),
    ).toEqual([
      ['AUTHORISATION', '0'],
      ['CAPTURE', '1'],
    ]);
  });

  it('finds its source in any letter case, with a hyphen too', async () => {
    expect((await send('shopify', { source: 'My-Shop' })).status).toBe(200);
    for (const source of ['other', 'constructor'])
      expect((await send('shopify', { source })).status).toBe(404);
    expect(await rows('source')).toEqual([{ source: 'my_shop' }]);
  });

  it('is taken by the sources of the docs', async () => {
    const gateway = await bootGateway(
      { ...servers.env, ...parse(DOCS.match(/```sh\n([^`]*)/)![1]) },
      { log: (line) => log.push(line) },
    );
    try {
      for (const [source, scheme, secret] of [
        ['my-shop', 'shopify', 'current-secret'],
        ['stripe', 'stripe', 'whsec_current'],
        ['stripe', 'stripe', 'whsec_previous'],
        ['store', 'woocommerce', 'k,9 Zr#t'],
        ['store', 'woocommerce', 'k'],
      ]) {
        await gateway.request('POST', `/webhooks/${source}`, {
          ...signTestWebhook({ scheme, secret }),
          key: null,
        });
      }
    } finally {
      await gateway.close();
    }
    expect((await rows()).map((row) => row.source)).toEqual(['my_shop', 'stripe', 'stripe', 'store']);
  });

  it('is rejected with a reason in the log and the metrics', async () => {
    const answers = {
      signature: await send('stripe', {
        source: 'stripe',
        body: '{}',
        headers: { 'stripe-signature': 't=1,v1=ab' },
      }),
      timestamp: await send('stripe', { at: new Date(Date.now() - 400_000) }),
      missing_header: await send('none', { source: 'stripe' }),
    };
    const metrics = await apps.gateway.get(Metrics).registry.metrics();
    for (const [reason, answer] of Object.entries(answers)) {
      expect(answer.status).toBe(401);
      expect(metrics).toContain(`paybelt_webhooks_rejected_total{source="stripe",reason="${reason}"}`);
      expect(log.map((line) => JSON.parse(line))).toContainEqual(
        expect.objectContaining({ source: 'stripe', reason }),
      );
    }
    expect(log.join()).not.toContain(SECRET);
    expect(await rows()).toEqual([]);
  });
});

describe('a query string', () => {
  const query = 'topic=payment&id=12&name=Zo%C3%AB+O%27B&id=13&token=EC-1';

  it('is stored and published as it was sent', async () => {
    const { body } = await send('github', { source: `github?${query}&api_key=hunter2`, body: '' });
    await drained();
    expect(await admin(`deliveries/${body.id}`)).toMatchObject({ query });
    expect(heard).toMatchObject([{ query }]);
  });

  it('makes a GET a webhook, which is verified like any other', async () => {
    const get = async (path: string, headers = {}) =>
      (await apps.gateway.request('GET', `${path}?${query}`, { key: null, headers })).status;
    expect(await get('/webhook')).toBe(200);
    expect(await get('/webhook', { 'sec-fetch-site': 'cross-site' })).toBe(403);
    expect(await get('/webhooks/github')).toBe(401);
    expect(await rows('query')).toEqual([{ query }]);
  });
});

describe('a ping', () => {
  it('gets 200 from a source that exists, and is not stored', async () => {
    for (const method of ['GET', 'HEAD']) {
      const paths = ['/webhook', '/webhooks/stripe', `/webhooks/token?token=${SECRET}`, '/webhooks/other'];
      const answers = await Promise.all(
        paths.map((path) => apps.gateway.request(method, path, { key: null })),
      );
      expect(answers.map(({ status }) => status)).toEqual([200, 200, 200, 404]);
    }
    expect((await send('none', { source: 'woocommerce', body: 'webhook_id=3' })).status).toBe(200);
    expect(await rows()).toEqual([]);
  });
});

describe('a compressed body', () => {
  const plain = Buffer.from(JSON.stringify({ id: 'z1', type: 'zipped', data: 'x'.repeat(400_000) }));
  const post = (signed: Buffer, body: Buffer, encoding: string) => {
    const { headers } = signTestWebhook({ scheme: 'stripe', secret: SECRET, body: signed });
    const options = { headers: { ...headers, 'content-encoding': encoding }, body, key: null };
    return apps.gateway.request('POST', '/webhooks/stripe', options);
  };

  it.each([
    ['gzip', gzipSync(plain)],
    ['Deflate', deflateSync(plain)],
    ['br', brotliCompressSync(plain)],
    ['gzip', plain],
  ])('in %s is stored unpacked, whichever form was signed (%#)', async (encoding, packed) => {
    for (const signed of [plain, packed]) expect((await post(signed, packed, encoding)).status).toBe(200);
    expect((await post(Buffer.from('other'), packed, encoding)).status).toBe(401);
    expect(await rows('delivery_id, event_type, SHA1(body) AS digest')).toEqual([
      { delivery_id: 'z1', event_type: 'zipped', digest: sha1(plain) },
    ]);
  });

  it('is refused if it unpacks to more than the limit', async () => {
    const packed = gzipSync(Buffer.alloc(MAX_WEBHOOK_BYTES + 1));
    const answers = await Promise.all([1, 2, 3].map(() => post(packed, packed, 'gzip')));
    expect(answers.map(({ status }) => status)).toEqual([413, 413, 413]);
  });
});

describe('a body', () => {
  it.each([
    ['application/json', '\ufeff{ "a" :\r\n1.10, "n": 12345678901234567890, "é": "😀" }'],
    ['application/json', '{broken'],
    ['application/json', ''],
    ['application/x-www-form-urlencoded', 'payload=%7B%7D&a=+'],
    ['text/xml; charset=utf-16', Buffer.from('<a/>', 'utf16le')],
    ['not a type', Buffer.from(Array.from({ length: 256 }, (_, byte) => byte))],
  ])('of %s is stored byte for byte (%#)', async (type, body) => {
    expect((await send('github', { body, headers: { 'content-type': type } })).status).toBe(200);
    expect(await rows('body')).toEqual([{ body: Buffer.from(body) }]);
  });

  it('of 25 MiB is stored, several at once too, and a byte more is refused', async () => {
    const body = randomBytes(MAX_WEBHOOK_BYTES + 1);
    const largest = body.subarray(1);
    const answers = await Promise.all(
      [largest, largest, body].map((bytes) => send('github', { body: bytes })),
    );
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 413]);
    expect(await rows('SHA1(body) AS digest')).toEqual([
      { digest: sha1(largest) },
      { digest: sha1(largest) },
    ]);
    expect(heard.map((webhook) => webhook.body)).toEqual([null, null]);
  }, 180_000);

  it('of unknown length has the same limit', async () => {
    const chunk = randomBytes(2 ** 20);
    const [fits, tooLong] = [3, 26].map((chunks) => {
      const { request, status } = open('/webhook', { connection: 'keep-alive' });
      for (let sent = 0; sent < chunks; sent++) request.write(chunk);
      request.end();
      return status.finally(() => request.destroy());
    });
    expect([await fits, await tooLong]).toEqual([200, 413]);
    expect(await rows('SHA1(body) AS digest')).toEqual([
      { digest: sha1(Buffer.concat([chunk, chunk, chunk])) },
    ]);
  });

  describe('that stalls', () => {
    const memory = () => apps.gateway.get(WebhookIntake)['bodies'].memory;

    // The gateway notices a closed upload only when it reads from it again, and until then keeps its memory.
    afterEach(async () => {
      jest.restoreAllMocks();
      const { received, finishing, limits } = memory();
      await Promise.all(
        [[received, limits.sharedBytes] as const, [finishing, limits.finishingBytes] as const].map(
          async ([budget, bytes]) => {
            await until(() => !budget.hasWaiters && budget.tryTake(bytes));
            budget.release(bytes);
          },
        ),
      );
    });

    const stall = (bytes: number) =>
      Array.from({ length: 12 }, () => {
        const upload = open('/webhooks/github', {
          'content-length': MAX_WEBHOOK_BYTES,
          connection: 'keep-alive',
        });
        const state = { ...upload, answer: undefined as number | undefined };
        upload.status.then(
          (status) => (state.answer = status),
          () => {},
        );
        return {
          state,
          written: new Promise((done) => upload.request.write(Buffer.alloc(bytes), done)),
        };
      });

    it('holds up no signed webhook, with eleven others too, and is cut off', async () => {
      const slowSeconds = jest.replaceProperty(memory().limits, 'slowSeconds', Infinity);
      const uploads = stall(200_000);
      await Promise.all(uploads.map(({ written }) => written));
      for (const bytes of [100, 100_000, 3e6]) {
        expect((await send('github', { body: Buffer.alloc(bytes) })).status).toBe(200);
      }
      expect(uploads.filter(({ state }) => state.answer)).toEqual([]);
      slowSeconds.replaceValue(1);
      for (const { state } of uploads)
        expect(await state.status.finally(() => state.request.destroy())).toBe(408);
      expect(await rows('bytes')).toHaveLength(3);
    });

    it('after it has filled the memory makes way for a signed webhook', async () => {
      const uploads = stall(4e6);
      await until(() => uploads.some(({ state }) => state.answer));
      expect((await send('github', { body: Buffer.alloc(3e6) })).status).toBe(200);
      expect(uploads.some(({ state }) => !state.answer)).toBe(true);
      for (const { state } of uploads) state.request.destroy();
    });
  });
});

describe('paybelt webhook', () => {
  it('refuses --id where a given body holds the id, and sets it otherwise', async () => {
    const command = ['webhook', 'stripe', '--url', apps.gateway.url, '--id', 'chosen'];
    const [refused, sent] = await Promise.all([
      runPaybelt([...command, '--body', resolve('package.json')], apps.env),
      runPaybelt(command, apps.env),
    ]);
    expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('leave out --id') });
    expect(sent.code).toBe(0);
    expect(await rows('delivery_id')).toEqual([{ delivery_id: 'chosen' }]);
  });
});

describe('the source default', () => {
  const post = (headers = {}) =>
    apps.gateway.request('POST', '/webhook', { body: '{"event":"a"}', headers, key: null });

  it('stores each request, but none from a web page', async () => {
    const answers = [await post(), await post(), await post({ origin: 'https://example.com' })];
    expect(answers.map(({ status }) => status)).toEqual([200, 200, 403]);
    expect(await rows('source, event_type')).toEqual(Array(2).fill({ source: 'default', event_type: 'a' }));
  });

  it('stores each plain push, as it was pushed', async () => {
    const bodies = [
      '{ "type":"a", "id":12345678901234567890}',
      'text',
      'text',
      '{"source":"stripe","scheme":"stripe"}',
    ];
    await servers.redis.command('RPUSH', 'webhook_queue', ...bodies);
    expect(await rows('source, scheme, body')).toEqual(
      bodies.map((body) => ({ source: 'default', scheme: 'none', body: Buffer.from(body) })),
    );
  });
});

describe('a listener', () => {
  it('hears a delivery once and as it was stored, also when a repeat differs and Redis has forgotten it', async () => {
    const { body } = await send('github', { id: 'd1', type: 'push', body: '{"n":1}' });
    await drained();
    await apps.gateway.get(RedisQueueClient).command('all-github', 'DEL', '{all-github}:ids');
    await send('github', { id: 'd1', type: 'push', body: '{"n":2}' });
    await send('stripe');
    await drained();
    const { bytes, payment_id, body_truncated, redacted_at, ...stored } = await admin(
      `deliveries/${body.id}`,
    );
    expect(heard).toEqual([
      { ...stored, source: 'github', scheme: 'github', delivery_id: 'd1', body: '{"n":1}' },
    ]);
  });

  it('hears a delivery whose publishing failed after the commit', async () => {
    jest
      .spyOn(apps.processor.get(RedisQueueClient), 'publishTo')
      .mockRejectedValueOnce(new QueueUnavailableError('lost'));
    await send('github', { id: 'd2' });
    await until(() => heard.length > 0);
    expect(await rows('delivery_id')).toEqual([{ delivery_id: 'd2' }]);
  });

  it('hears it again when an operator replays it', async () => {
    const { body } = await send('github');
    await drained();
    const replay = await apps.gateway.request('POST', `/admin/webhooks/deliveries/${body.id}/replay`);
    expect(replay).toMatchObject({ status: 202, body: { queues: ['all-github'] } });
    await drained();
    expect(heard).toEqual([heard[0], heard[0]]);
  });

  it('of the docs works', async () => {
    await send('shopify', { source: 'my_shop', type: 'orders/paid', body: '{"name":"#1001"}' });
    await until(() => printed.mock.calls.length > 0);
    expect(printed).toHaveBeenCalledWith('Paid:', '#1001');
  });
});

describe('the admin routes', () => {
  const payment = `pay_${'1f'.repeat(20)}`;
  const ids = (page: any) => page.data.map((webhook: any) => webhook.delivery_id);

  it('list, filter and page', async () => {
    for (const id of ['g1', 'g2', 'g3']) await send('github', { id, type: id === 'g2' ? 'ping' : 'push' });
    await send('stripe', { body: JSON.stringify({ id: 's1', note: 'pay_short', metadata: { payment } }) });
    await drained();
    const first = await admin('deliveries?limit=3');
    expect(ids(first)).toEqual(['s1', 'g3', 'g2']);
    expect(await admin(`deliveries?limit=3&cursor=${first.next_cursor}`)).toMatchObject({
      data: [{ delivery_id: 'g1' }],
      next_cursor: null,
    });
    expect(ids(await admin('deliveries?source=GitHub'))).toEqual(['g3', 'g2', 'g1']);
    expect(ids(await admin('deliveries?source=github&event_type=push'))).toEqual(['g3', 'g1']);
    expect(ids(await admin('deliveries?source=github&delivery_id=g2'))).toEqual(['g2']);
    expect(await admin(`payments/${payment}`)).toMatchObject({
      received: [{ delivery_id: 's1', payment_id: payment }],
    });

    const sources = await admin('sources');
    expect(sources.data).toContainEqual({
      name: 'stripe',
      scheme: 'stripe',
      path: '/webhooks/stripe',
      secrets: 2,
      last_received_at: first.data[0].received_at,
    });
    expect(JSON.stringify(sources)).not.toContain(SECRET);
  });

  it('give a long body in part as text, and whole as a download', async () => {
    const text = `<script>${'x'.repeat(70_000)}`;
    const { body } = await send('none', { body: text, headers: { 'content-type': 'text/html' } });
    await drained();
    expect(await admin(`deliveries/${body.id}`)).toMatchObject({
      body: text.slice(0, 65_536),
      body_truncated: true,
    });
    expect(await apps.gateway.request('GET', `/admin/webhooks/deliveries/${body.id}/body`)).toMatchObject({
      text,
      headers: { 'content-type': 'application/octet-stream' },
    });
  });

  it.each([
    ['deliveries?event_type=push', 400],
    ['deliveries?cursor=1%20OR%201', 400],
    ['deliveries?limit=1001', 400],
    ['deliveries?source=a&source=b', 400],
    ['deliveries/wh_1', 404],
    [`deliveries/wh_${'0'.repeat(32)}/body`, 404],
    ['payments/x', 404],
  ])('answer %s with %d', async (path, status) => expect((await admin(path)).status).toBe(status));
});
