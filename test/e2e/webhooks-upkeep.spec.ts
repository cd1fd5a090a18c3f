import { Webhook } from 'standardwebhooks';
import { type Environment } from '#platform';
import { QueueRecord, RedisQueueClient } from '#queue';
import {
  OUTBOUND_EVENTS_QUEUE,
  PAYMENT_EVENTS_EXCHANGE,
  WEBHOOK_CHORES_QUEUE,
  WEBHOOKS_QUEUE,
} from '#topology';
import { Sweeper } from '../../libs/webhooks/src/outbound/sweeper.js';
import {
  type BootOptions,
  bootGateway,
  bootProcessor,
  type TestProcessor,
  useApps,
} from '../support/apps.js';
import { until } from '../support/until.js';
import { useServers } from '../support/use-servers.js';
import { OUTBOUND_ENV, useEndpoints } from '../support/webhook-endpoints.js';
import { startReceiver } from '../support/webhook-receiver.js';

const servers = useServers({ ownMysql: true });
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

describe('several processors', () => {
  it('share one cap on calls in flight, and hand over on shutdown without a repeat', async () => {
    let [inFlight, most] = [0, 0];
    const { receiver } = await register((response) => {
      most = Math.max(most, ++inFlight);
      setTimeout(() => (inFlight--, response.end()), 10);
    });
    await processor({ OUTBOUND_CONCURRENCY: '5' });
    const ids = await publish(300);
    await receiver.untilCalls(10);
    await processor({ OUTBOUND_CONCURRENCY: '5' });
    ids.push(...(await publish(100)));
    await processors.shift()!.close();
    expect(receiver.calls.length).toBeLessThan(400);
    await receiver.untilCalls(400);
    expect(receiver.ids().sort()).toEqual(ids.sort());
    expect(most).toBe(5);
  });
});

describe('when Redis loses everything', () => {
  it('the binding, the pending deliveries and the pruning come back', async () => {
    const endpoint = await register();
    await processor();
    await endpoint.post('/disable');
    const ids = await publish(3);
    await queue().inspector.untilIdle(OUTBOUND_EVENTS_QUEUE);
    await servers.database.query(`UPDATE outbound_endpoints SET status = 'enabled' WHERE seq = ?`, [
      endpoint.seq,
    ]);
    await servers.redis.command('FLUSHALL');

    await until(async () => (await queue().boundTopics(PAYMENT_EVENTS_EXCHANGE))('payment.recorded'));
    await endpoint.receiver.untilCalls(3);
    ids.push(...(await publish()));
    await endpoint.receiver.untilCalls(4);
    expect(endpoint.receiver.ids().sort()).toEqual(ids.sort());
    await until(async () => {
      await queue().inspector.advanceClock(600_000);
      return (await queue().inspector.stats(WEBHOOK_CHORES_QUEUE)).completed > 0;
    });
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
  beforeAll(() => servers.database.query('SET GLOBAL max_allowed_packet = 4194304'));
  afterAll(() => servers.database.query('SET GLOBAL max_allowed_packet = 134217728'));

  it('stops a processor that has a source from starting', async () => {
    await expect(processor()).rejects.toThrow(/max_allowed_packet is 4194304 bytes.*40M/);
  });

  it('otherwise makes a dead letter of a body that cannot pass, and of no other', async () => {
    await Promise.all([4e6, 2e6, 2e6, 2e6].map((bytes) => post(Buffer.alloc(bytes))));
    await processor({ WEBHOOK_SOURCE_DEFAULT: '' });
    await queue().inspector.untilIdle(WEBHOOKS_QUEUE);
    expect(await servers.database.count('webhook_events', 'bytes >= 2e6')).toBe(3);
    const { letters } = await queue().inspector.deadLetters(WEBHOOKS_QUEUE);
    expect(letters).toMatchObject([
      { bytes: 4e6, error: { message: expect.stringContaining('max_allowed_packet') } },
    ]);
  });
});

describe('SECRETS_KEY', () => {
  it('that is wrong uses up no attempt, and a new one takes over from the old', async () => {
    const newKey = 'cd'.repeat(32);
    const endpoint = await register();
    const log: string[] = [];
    await processor({ SECRETS_KEY: newKey }, { log: (line) => log.push(line) });
    const [id] = await publish();
    await until(() => log.some((line) => line.includes('SECRETS_KEY') && line.includes(endpoint.id)));
    await stopProcessors();
    expect(await endpoint.get(`/deliveries/${id}`)).toMatchObject({ status: 'pending', attempts: 0 });

    await (await processor({ SECRETS_KEY: `${newKey},${OUTBOUND_ENV.SECRETS_KEY}` })).get(Sweeper).sweep();
    await stopProcessors();
    await processor({ SECRETS_KEY: newKey });
    await publish();
    await queue().inspector.advanceClock(6000);
    const [, { body, headers }] = await endpoint.receiver.untilCalls(2);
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

describe('a turn that became a dead letter', () => {
  it('does not silence its endpoint', async () => {
    const endpoint = await register();
    const broken = new QueueRecord(null, { id: `${endpoint.seq}#0` });
    await queue().enqueue('outbound-turns', broken);
    const running = await processor();
    await until(async () => {
      await queue().inspector.advanceClock(600_000);
      return (await queue().inspector.stats('outbound-turns')).dead === 1;
    });
    const ids = await publish();
    await queue().inspector.untilIdle(OUTBOUND_EVENTS_QUEUE);
    await running.get(Sweeper).sweep();
    await endpoint.receiver.untilCalls(1);
    expect(endpoint.receiver.ids()).toEqual(ids);
  });
});

describe('pruning', () => {
  it('removes what is old and finished, and never a pending delivery or a payment', async () => {
    const { database } = servers;
    const [kept, paused, deleted] = [await register(), await register(), await register()];
    await processor({ WEBHOOK_RETENTION_DAYS: '7' });
    await paused.post('/disable');
    const body = { first_name: 'A', last_name: 'B', payment_mode: 'CASH', payment_ref_no: '-', amount: 1 };
    await apps.gateway.request('POST', '/payments', { body });
    await publish(1100);
    await servers.redis.command('RPUSH', WEBHOOKS_QUEUE, ...Array(1100).fill('old'));
    await until(async () => (await database.count('outbound_attempts', `endpoint >= ${kept.seq}`)) === 2202);
    await queue().inspector.untilIdle(WEBHOOKS_QUEUE);

    const age = async (days: number) => {
      const dates = {
        webhook_events: 'received_at',
        outbound_deliveries: 'created_at',
        outbound_attempts: 'started_at',
        payments: 'payment_date',
      };
      for (const [table, column] of Object.entries(dates)) {
        await database.query(`UPDATE ${table} SET ${column} = ${column} - INTERVAL ${days} DAY`);
      }
    };
    await age(2);
    await Promise.all([post('recent'), publish()]);
    await until(async () => (await database.count('outbound_attempts', `endpoint >= ${kept.seq}`)) === 2204);
    await queue().inspector.untilIdle(WEBHOOKS_QUEUE);
    await age(6);
    await apps.gateway.request('DELETE', `/admin/endpoints/${deleted.id}`);
    await queue().inspector.advanceClock(600_000);

    const tables = [
      'webhook_events',
      'outbound_deliveries',
      'outbound_attempts',
      'outbound_endpoints',
      'payments',
    ];
    await until(async () => {
      expect(await Promise.all(tables.map((table) => database.count(table)))).toEqual([1, 1 + 1102, 1, 2, 1]);
      return true;
    });
  });
});
