import { hash } from 'node:crypto';
import { settle } from '#platform';
import { RedisQueueClient } from '#queue';
import { AUDIT_QUEUE } from '#topology';
import { useApps } from '../../support/apps.js';
import {
  clearDeadLetters,
  deadLetter,
  REFUSING_QUEUE,
  RefusingListener,
} from '../../support/dead-letters.js';
import { ADMIN_KEY, API_KEY } from '../../support/keys.js';
import { acceptPayment, aPayment, untilStatus } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { OUTBOUND_ENV } from '../../support/webhook-endpoints.js';
import { startReceiver } from '../../support/webhook-receiver.js';

const QUEUE = `/admin/queues/${REFUSING_QUEUE}`;

const servers = useServers({ ownMysql: true });
const apps = useApps(servers, { env: OUTBOUND_ENV, processor: { controllers: [RefusingListener] } });
const client = () => apps.gateway.get(RedisQueueClient);
const listener = () => apps.processor.get(RefusingListener);
const get = async (path: string) => (await apps.gateway.request('GET', path)).body;
const post = (path: string, body?: object) => apps.gateway.request('POST', path, { body });
const queueNamed = async (name: string) =>
  (await get('/admin/queues')).data.find(({ queue }: any) => queue === name);

/** After an outage, so that the next test meets none of it. */
const untilWell = () =>
  until(async () => {
    await settle();
    const { problems } = await get('/admin/status');
    const isReady = (await apps.gateway.request('GET', '/health/ready')).status === 200;
    return isReady && problems.every(({ kind }: any) => kind === 'dead_letters');
  });

async function everyPage(path: string) {
  const rows = [];
  for (let cursor = ''; cursor !== null;) {
    const page = await get(path + (cursor && `&cursor=${cursor}`));
    rows.push(...page.data);
    cursor = page.next_cursor;
  }
  return rows;
}

describe('a queue', () => {
  it('accepts while it is paused, shows its backlog, and drains on resume', async () => {
    const { body: before } = await post('/admin/queues/payments/pause');
    expect(before.paused).toBe(true);
    const id = await acceptPayment(apps.gateway, aPayment());
    await until(async () => (await queueNamed('payments')).oldest_age_ms > 100);
    expect(await queueNamed('payments')).toMatchObject({
      waiting: 1,
      enqueued: before.enqueued + 1,
      completed: before.completed,
      consumers: [{ id: expect.stringContaining(String(process.pid)), active: 0 }],
    });
    expect((await post('/admin/queues/payments/resume')).body.paused).toBe(false);
    await untilStatus(apps.gateway, id, 'recorded');
  });

  it.each(['paymnets', '%7Bpayments%7D', '%00'])('named %s is not found, and not made', async (name) => {
    const { status, body } = await post(`/admin/queues/${name}/pause`);
    expect([status, body.detail]).toEqual([404, expect.stringMatching(/The queues are: .*payments/)]);
    expect(await client().inspector.queues()).not.toContain(decodeURIComponent(name));
  });
});

describe('dead letters', () => {
  beforeEach(async () => {
    await clearDeadLetters(client(), listener());
    await deadLetter(client(), { 'No account 17': 3, 'No account 4711': 4, 'The bank is closed': 2 });
  });

  it('are grouped by cause, whatever numbers the messages hold', async () => {
    expect((await get(`${QUEUE}/causes`)).data).toMatchObject([
      { count: 7, label: expect.stringContaining('No account') },
      { count: 2, label: expect.stringContaining('The bank is closed') },
    ]);
  });

  it('are paged, newest first, with their error and payload', async () => {
    const letters = await everyPage(`${QUEUE}/dead-letters?limit=2`);
    expect(new Set(letters.map(({ id }) => id)).size).toBe(9);
    const times = letters.map(({ failed_at }) => failed_at);
    expect(times).toEqual(times.toSorted().reverse());
    const { cause } = (await get(`${QUEUE}/causes`)).data[1];
    const closed = {
      attempts: 1,
      error: { message: 'The bank is closed', stack: expect.stringContaining('RefusingListener') },
      preview: expect.stringContaining('"error":"The bank is closed"'),
    };
    expect(await everyPage(`${QUEUE}/dead-letters?limit=1&cause=${cause}`)).toMatchObject([closed, closed]);
  });

  it.each([
    ['replay', 9],
    ['discard', 0],
  ])('are taken out by %s: one, a cause, then all', async (verb, handled) => {
    listener().isMended = true;
    const { cause } = (await get(`${QUEUE}/causes`)).data[0];
    const [{ id }] = (await get(`${QUEUE}/dead-letters?cause=${cause}`)).data;
    const counts = [];
    for (const choice of [{ ids: [id, id, 'none'] }, { ids: [id] }, { cause }, { all: true }]) {
      counts.push((await post(`${QUEUE}/dead-letters/${verb}`, choice)).body.count);
    }
    expect(counts).toEqual([1, 0, 6, 2]);
    await client().inspector.untilIdle(REFUSING_QUEUE);
    expect(listener().handled).toHaveLength(handled);
    expect((await get(`${QUEUE}/causes`)).data).toEqual([]);
  });

  it('all stay when the choice is missing or unclear', async () => {
    const unclear = [
      undefined,
      {},
      { all: false },
      { all: 'true' },
      { ids: [] },
      { ids: null },
      { cause: '' },
    ];
    for (const choice of [...unclear, { id: 'a' }, { ids: ['a'], all: true }]) {
      expect([choice, (await post(`${QUEUE}/dead-letters/discard`, choice)).status]).toEqual([choice, 400]);
    }
    expect((await queueNamed(REFUSING_QUEUE)).dead).toBe(9);
  });

  it('can be discarded from a full Redis', async () => {
    await servers.redis.command('CONFIG', 'SET', 'maxmemory', '1');
    const answer = await post(`${QUEUE}/dead-letters/discard`, { all: true });
    await servers.redis.command('CONFIG', 'SET', 'maxmemory', '1gb');
    await untilWell();
    expect(answer.body).toEqual({ count: 9 });
  });
});

describe('the audit record', () => {
  async function entries() {
    await client().inspector.untilIdle(AUDIT_QUEUE);
    return everyPage('/admin/audit?limit=7');
  }
  const entryOf = ({ headers }: { headers: Record<string, string> }) =>
    until(async () =>
      (await entries()).find(({ request_id, status }) => request_id === headers['x-request-id'] && status),
    );

  it('says which key did what, when, and how it ended', async () => {
    const before = Date.now();
    const entry = await entryOf(await post(`${QUEUE}/dead-letters/replay`, { all: true }));
    expect(entry).toMatchObject({
      operator: `key_${hash('sha256', ADMIN_KEY).slice(0, 8)}`,
      method: 'POST',
      path: `${QUEUE}/dead-letters/replay`,
      body: '{"all":true}',
      status: 200,
    });
    expect(Date.parse(entry.at)).toBeGreaterThanOrEqual(before);
    expect(Date.parse(entry.at)).toBeLessThanOrEqual(Date.now());
    expect(await entryOf(await post('/admin/queues/none/pause'))).toMatchObject({ status: 404, body: null });
  });

  it('says how many dead letters were destroyed', async () => {
    await clearDeadLetters(client(), listener());
    await deadLetter(client(), { 'The bank is closed': 2 });
    const entry = await entryOf(await post(`${QUEUE}/dead-letters/discard`, { all: true }));
    expect(entry.details).toEqual({ deleted: 2 });
  });

  it('leaves out reads and refused keys, and pages through the rest', async () => {
    await apps.gateway.request('POST', `${QUEUE}/pause`, { key: API_KEY });
    await get(`${QUEUE}/causes`);
    await entryOf(await post(`${QUEUE}/resume`));
    await settle();
    const all = await entries();
    expect(all).toHaveLength(await servers.database.count('audit_entries'));
    expect(all.filter(({ method, status }) => method === 'GET' || status === 403)).toEqual([]);
  });

  it("holds neither an endpoint's secret nor the path of its URL", async () => {
    const receiver = await startReceiver();
    const created = await post('/admin/endpoints', { url: `${receiver.url}/s3cret`, event_types: ['*'] });
    const deleted = await apps.gateway.request('DELETE', `/admin/endpoints/${created.body.id}`);
    receiver.close();
    expect(await entryOf(created)).toMatchObject({
      status: 201,
      body: expect.stringContaining(receiver.url),
    });
    expect(await entryOf(deleted)).toMatchObject({ method: 'DELETE', status: 204 });
    expect(JSON.stringify(await entries())).not.toMatch(/s3cret|whsec_/);
  });

  it('catches up on a change that was made while MySQL was down', async () => {
    await servers.mysql.kill();
    const answer = await post(`${QUEUE}/resume`);
    expect([answer.status, (await get('/admin/audit')).status]).toEqual([200, 503]);
    await servers.mysql.start();
    expect(await entryOf(answer)).toMatchObject({ status: 200 });
    await untilWell();
  });

  it('comes first: a change that cannot be recorded is not made', async () => {
    await servers.redis.kill();
    const receiver = await startReceiver();
    const { status, body } = await post('/admin/endpoints', { url: receiver.url, event_types: ['*'] });
    receiver.close();
    await servers.redis.start();
    await untilWell();
    expect([status, body.detail]).toEqual([503, expect.stringContaining('nothing was changed')]);
    expect((await get('/admin/endpoints')).data).toEqual([]);
  });
});
