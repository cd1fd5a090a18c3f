import { Webhook } from 'standardwebhooks';
import { type Environment, settle } from '#platform';
import { RedisQueueClient } from '#queue';
import { PAYMENTS_QUEUE, WEBHOOKS_QUEUE } from '#topology';
import { WebhookStore } from '#webhooks';
import { EndpointWorker } from '../../../libs/webhooks/src/outbound/endpoint-worker.js';
import {
  type BootOptions,
  bootGateway,
  bootProcessor,
  type TestProcessor,
  useApps,
} from '../../support/apps.js';
import { gate } from '../../support/gate.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { answerWith, OUTBOUND_ENV, useEndpoints } from '../../support/webhook-endpoints.js';
import { startReceiver } from '../../support/webhook-receiver.js';

const servers = useServers({ ownMysql: true, each: true });
const apps = useApps(servers, { env: { ...OUTBOUND_ENV, WEBHOOK_SOURCE_DEFAULT: 'none' }, processor: false });
const { register, publish } = useEndpoints(apps, servers);
const processors: TestProcessor[] = [];
const queue = () => apps.gateway.get(RedisQueueClient);
const post = (body: string | Buffer) => apps.gateway.request('POST', '/webhook', { body, key: null });

async function processor(env: Environment = {}, options?: BootOptions) {
  processors.push(await bootProcessor({ ...apps.env, ...env }, options));
  return processors.at(-1)!;
}

const stopProcessors = () => Promise.all(processors.splice(0).map((each) => each.close()));
afterEach(stopProcessors);
afterEach(() => jest.restoreAllMocks());

describe('several processors', () => {
  it('share one cap on calls in flight, and hand over on shutdown without a repeat', async () => {
    let [inFlight, most] = [0, 0];
    const shutdown = gate();
    const { receiver } = await register(async (response) => {
      most = Math.max(most, ++inFlight);
      if (receiver.calls.length > 100) await shutdown.opened;
      setTimeout(() => (inFlight--, response.end()), 10);
    });
    const env = { OUTBOUND_CONCURRENCY: '5', OUTBOUND_TIMEOUT_MS: '60000' };
    await processor(env);
    const ids = await publish(300);
    await receiver.untilCalls(105);
    await processor(env);
    ids.push(...(await publish(100)));
    await queue().inspector.untilIdle(PAYMENTS_QUEUE);

    const stop = jest.spyOn(EndpointWorker.prototype, 'stop');
    const closed = processors.shift()!.close();
    await until(() => stop.mock.calls.length > 0);
    expect(receiver.calls).toHaveLength(105);
    shutdown.open();
    await closed;
    await settle();
    expect(receiver.ids().sort()).toEqual(ids.sort());
    expect(most).toBe(5);
  });
});

describe('when Redis loses everything', () => {
  it('no pending delivery is lost', async () => {
    const endpoint = await register();
    await processor();
    await endpoint.post('/disable');
    const ids = await publish(3);
    await settle();
    await stopProcessors();
    await endpoint.post('/enable');
    await servers.redis.command('FLUSHALL');
    expect(endpoint.receiver.calls).toEqual([]);
    await processor();
    await settle();
    expect(endpoint.receiver.ids().sort()).toEqual(ids.sort());
  });

  it('a long replay goes on', async () => {
    await processor();
    const since = new Date().toISOString();
    const ids = await publish(3);
    await settle();
    const { seq, receiver } = await register();
    const log = { after: `${Date.parse(since) * 1000}`, until: `${Date.now() * 1000 + 1000}` };
    const state = JSON.stringify({ endpoint: seq, since, onlyMissed: false, log });
    await servers.database.query(`INSERT INTO webhook_tasks (kind, state) VALUES ('replay', ?)`, [state]);
    await servers.redis.command('FLUSHALL');
    await receiver.untilCalls(3);
    expect(receiver.ids().sort()).toEqual(ids.sort());
    await until(async () => (await servers.database.count('webhook_tasks')) === 0);
  });
});

describe('while MySQL is down', () => {
  it('webhooks are accepted and events kept, and all arrive afterwards', async () => {
    const { receiver } = await register();
    await servers.mysql.kill();
    await processor();
    expect((await post('during the outage')).status).toBe(200);
    const ids = await publish(3);
    await servers.mysql.restart();
    await receiver.untilCalls(3);
    await queue().inspector.untilIdle(WEBHOOKS_QUEUE);
    expect(receiver.ids().sort()).toEqual(ids.sort());
    expect(await servers.database.count('webhook_events', `body = 'during the outage'`)).toBe(1);
  });
});

describe('a small max_allowed_packet', () => {
  beforeEach(() => servers.database.query('SET GLOBAL max_allowed_packet = 4194304'));
  afterEach(() => servers.database.query('SET GLOBAL max_allowed_packet = 134217728'));

  it('stops a processor that has a source from starting', async () => {
    // The start takes a slow answer for an outage and goes on, so the question gets no time limit here.
    const { packetBytes } = WebhookStore.prototype;
    jest.spyOn(WebhookStore.prototype, 'packetBytes').mockImplementation(function (this: WebhookStore) {
      return packetBytes.call(this);
    });
    await expect(processor()).rejects.toThrow(/max_allowed_packet is 4194304 bytes.*40M/);
  });

  it('otherwise makes a dead letter of a body that cannot pass, and of no other', async () => {
    await Promise.all([5e6, 2e6, 2e6, 2e6].map((bytes) => post(Buffer.alloc(bytes))));
    await processor({ WEBHOOK_SOURCE_DEFAULT: '' });
    await queue().inspector.untilIdle(WEBHOOKS_QUEUE);
    expect(await servers.database.count('webhook_events', 'bytes >= 2e6')).toBe(3);
    const { letters } = await queue().inspector.deadLetters(WEBHOOKS_QUEUE);
    expect(letters).toMatchObject([
      { bytes: 5e6, error: { message: expect.stringContaining('max_allowed_packet') } },
    ]);
  });
});

describe('SECRETS_KEY', () => {
  it('that is wrong uses up no attempt, and a new one takes over from the old', async () => {
    const newKey = 'cd'.repeat(32);
    const endpoint = await register(undefined, () => ({ headers: { 'x-key': 'k' } }));
    await endpoint.post('/rotate-secret');
    const log: string[] = [];
    await processor({ SECRETS_KEY: newKey }, { log: (line) => log.push(line) });
    const [id] = await publish();
    await until(() => log.some((line) => line.includes('SECRETS_KEY') && line.includes(endpoint.id)));
    await endpoint.afterAttempts(id, 0);
    await stopProcessors();
    expect(await endpoint.get(`/deliveries/${id}`)).toMatchObject({ status: 'pending', attempts: 0 });

    await processor({ SECRETS_KEY: `${newKey},${OUTBOUND_ENV.SECRETS_KEY}` });
    await settle();
    await stopProcessors();
    await processor({ SECRETS_KEY: newKey });
    await publish();
    const [, { body, headers }] = await endpoint.receiver.untilCalls(2);
    expect(headers['x-key']).toBe('k');
    expect(new Webhook(endpoint.secret).verify(body, headers)).toMatchObject({ type: 'payment.recorded' });
  });
});

describe('a gateway', () => {
  it.each([
    ['OUTBOUND_ALLOW_CIDRS', 400],
    ['SECRETS_KEY', 409],
  ])('without %s registers no endpoint on loopback', async (setting, status) => {
    const [gateway, receiver] = [await bootGateway({ ...apps.env, [setting]: '' }), await startReceiver()];
    try {
      for (const host of ['127.0.0.1', 'LOCALHOST', '2130706433', '[::ffff:127.0.0.1]']) {
        const { body } = await gateway.request('POST', '/admin/endpoints', {
          body: { url: `http://${host}:${receiver.port}` },
        });
        expect(body).toMatchObject({ status, detail: expect.stringContaining(setting) });
      }
    } finally {
      receiver.close();
      await gateway.close();
    }
  });
});

describe('an endpoint whose processor has died', () => {
  it('is left alone until the lease has lapsed, and is then served by another', async () => {
    const { seq, receiver } = await register();
    const lease = (interval: string) =>
      servers.database.query(
        `UPDATE outbound_endpoints SET served_by = 'dead', served_until = UTC_TIMESTAMP(3) + INTERVAL ${interval} WHERE seq = ${seq}`,
      );
    await lease('1 HOUR');
    await processor();
    const ids = await publish();
    await queue().inspector.untilIdle(PAYMENTS_QUEUE);
    await expect(settle({ timeout: 300 })).rejects.toThrow('deliver to endpoints');
    expect(receiver.calls).toEqual([]);
    await lease('-1 SECOND');
    await settle();
    expect(receiver.ids()).toEqual(ids);
  });
});

describe('when MySQL goes back under a running processor', () => {
  it('the deliveries that it has lost are made again', async () => {
    const endpoint = await register(answerWith(500, { 'retry-after': '3600' }));
    await processor();
    await settle();
    const [{ event_cursor }] = await servers.database.query(
      'SELECT MAX(event_cursor) AS event_cursor FROM outbound_endpoints',
    );
    await publish(3);
    await settle();
    await servers.database.query('DELETE FROM outbound_deliveries');
    await servers.database.query('UPDATE outbound_endpoints SET event_cursor = ?', [event_cursor]);
    await publish(2);
    await settle();
    expect((await endpoint.get()).pending).toBe(5);
  });
});
