import { QueueFullError, QueueRecord, QueueUnavailableError, RedisRefusedError } from '#queue';
import { startProxy } from '../support/tcp-proxy.js';
import { until } from '../support/until.js';
import { ascending, freshName, gate, range, useQueues } from './support/use-queues.js';

const queues = useQueues('single');
const redis = () => queues.topology.servers[0];

async function withSetting(name: string, value: string, test: () => Promise<void>) {
  const [, before] = (await redis().command('CONFIG', 'GET', name)).split('\n');
  await redis().command('CONFIG', 'SET', name, value);
  await test().finally(() => redis().command('CONFIG', 'SET', name, before));
}

describe('a Redis that could lose messages', () => {
  it.each([
    ['appendfsync', 'everysec', 'set "appendfsync always" (it is everysec)'],
    ['no-appendfsync-on-rewrite', 'yes', 'set "no-appendfsync-on-rewrite no"'],
    ['maxmemory-policy', 'volatile-lru', 'set "maxmemory-policy noeviction"'],
  ])('is refused with %s %s, unless the URL says so', (name, value, advice) =>
    withSetting(name, value, async () => {
      await expect(queues.collect('any')).rejects.toThrow(advice);
      await expect(queues.connect().connect()).rejects.toThrow(RedisRefusedError);
      await expect(queues.connect().enqueue('any', 1)).rejects.toThrow(advice);
      expect((await queues.client.inspector.servers())[0].problems).toEqual([
        expect.stringContaining(advice),
      ]);
      await queues.connect({ url: `${redis().url}?durability=none` }).enqueue(freshName(), 1);
    }),
  );

  it('is refused on reconnect too, and used again once it is fixed', async () => {
    const queue = freshName();
    const { server } = await queues.listen(queue, jest.fn());
    const errors: string[] = [];
    server.on('error', ({ message }: Error) => errors.push(message));
    await queues.client.enqueue(queue, 1);
    await withSetting('appendfsync', 'no', async () => {
      await redis().command('CLIENT', 'KILL', 'TYPE', 'normal');
      await until(() => errors.some((message) => message.includes('appendfsync always')));
      await expect(queues.client.enqueue(queue, 2)).rejects.toThrow('appendfsync always');
      expect(server.isConsuming()).toBe(false);
    });
    await until(() => server.isConsuming());
    await queues.client.enqueue(queue, 3);
  });

  it('is refused when it hides its settings, and a wrong password is named without being shown', async () => {
    await redis().command('ACL', 'SETUSER', 'managed', 'on', '>pass', '~*', '&*', '+@all', '-config');
    const url = (credentials: string) => `redis://${credentials}@127.0.0.1:${redis().port}`;
    await expect(queues.connect({ url: url('managed:pass') }).connect()).rejects.toThrow(
      'durability=replicas',
    );
    await expect(queues.collect('any', {}, { url: url('managed:hunter2') })).rejects.toThrow(
      /^(?!.*hunter2).*WRONGPASS/,
    );
    await expect(queues.collect('any', {}, { url: url('').replace('@', '') })).rejects.toThrow('NOAUTH');
  });
});

describe('a Redis that is away', () => {
  it('keeps what it confirmed through kill -9, and a server that booted meanwhile starts by itself', async () => {
    const queue = freshName();
    await queues.client.enqueueAll(queue, range(100));
    await redis().kill();
    await expect(queues.connect({ timeout: 300 }).enqueue(queue, 'refused')).rejects.toThrow(
      QueueUnavailableError,
    );
    const received: unknown[] = [];
    const { server } = await queues.listen(queue, (data) => received.push(data));
    expect(server.isConsuming()).toBe(false);
    await redis().restart();
    await until(() => queues.client.enqueue(queue, 100));
    await queues.idle(queue);
    expect([received, server.isConsuming()]).toEqual([range(101), true]);
  });

  it('costs running messages nothing, and delayed ones still come', async () => {
    const [queue, { open, opened }] = [freshName(), gate()];
    const started: unknown[] = [];
    await Promise.all(
      range(2).map(() => queues.listen(queue, (data) => started.push(data) && opened, {}, { lease: 300 })),
    );
    await queues.client.enqueueAll(queue, ['running', new QueueRecord('delayed', { delay: 2000 })]);
    await until(() => started.includes('running'));
    await redis().restart();
    await until(() => started.includes('delayed'));
    open();
    await queues.idle(queue);
    expect(started).toEqual(['running', 'delayed']);
  });

  it('fails every waiting emit while frozen, lets a server close, and is used again afterwards', async () => {
    const [queue, client] = [freshName(), queues.connect({ timeout: 300 })];
    const { server } = await queues.listen(queue, jest.fn(), {}, { timeout: 300 });
    // After a quick push, the first emits would leave at once and fail while the last ones still had time to be sent.
    await until(() => client.ping([queue]).then(() => true));
    redis().freeze();
    const outcomes = await Promise.allSettled([
      ...range(5000).map((n) => client.enqueue(queue, n)),
      client.ping(),
    ]);
    await server.close();
    redis().thaw();
    expect(new Set(outcomes.map((outcome) => outcome.status === 'rejected' && outcome.reason.name))).toEqual(
      new Set(['QueueUnavailableError']),
    );
    // A push can outlast so short a timeout and still arrive, so the one that is repeated has an id.
    await until(() => client.enqueue(queue, new QueueRecord('again', { id: 'after' })));
    // Only the batch that was already on the wire may have arrived.
    expect((await queues.stats(queue)).enqueued).toBeLessThanOrEqual(1001);
  });

  it('carries on after SCRIPT FLUSH', async () => {
    const queue = freshName();
    const received = await queues.collect(queue);
    for (const n of range(3)) {
      await queues.client.enqueue(queue, n);
      await redis().command('SCRIPT', 'FLUSH');
    }
    await queues.idle(queue);
    expect(received).toEqual(range(3));
  });
});

describe('a reply that is lost', () => {
  it('does not make a push run twice', async () => {
    const [queue, proxy] = [freshName(), await startProxy(redis().url)];
    const client = queues.connect({ url: proxy.url });
    await client.enqueue(queue, 'first');
    proxy.after(/second/, () => proxy.dropReplies());
    const second = client.enqueue(queue, 'second');
    await until(async () => (await queues.stats(queue)).waiting === 2);
    proxy.heal();
    await expect(second).rejects.toThrow(QueueUnavailableError);
    await client.enqueue(queue, 'third');
    expect((await queues.stats(queue)).waiting).toBe(3);
    await proxy.close();
  });

  it.each([
    ['a claim', /"count":100/, { active: 3 }],
    ['a settlement', /"outcomes":"axa"/, { completed: 2 }],
  ])('of %s strands nothing and doubles nothing', async (_, trigger, effect) => {
    const [queue, proxy] = [freshName(), await startProxy(redis().url)];
    const seen: number[] = [];
    const handler = (n: number) => seen.push(n) && n === 1 && Promise.reject(new Error('once'));
    await queues.client.enqueueAll(queue, range(3));
    proxy.after(new RegExp(`${queue}[^]*${trigger.source}`), () => proxy.dropReplies());
    await queues.listen(queue, handler, { backoff: { first: 1e6 } }, { url: proxy.url, lease: 600_000 });
    await until(async () => expect(await queues.stats(queue)).toMatchObject(effect) ?? true);
    proxy.heal();
    await queues.idle(queue);
    expect([seen, await queues.stats(queue)]).toMatchObject([range(3), { completed: 2, delayed: 1 }]);
    await proxy.close();
  });
});

it.each([
  ['plain', {}],
  ['with a priority', { priority: 1 }],
])(
  'keeps the order and the count of a burst of emits, %s, while Redis drops its scripts',
  async (_, options) => {
    const [queue, accepted] = [freshName(), [] as number[]];
    let next = 0;
    const emitInTurn = async () => {
      while (next < 10_000) {
        const n = next++;
        if (n % 1000 === 500) void queues.client.command(queue, 'SCRIPT', 'FLUSH');
        await queues.client.enqueue(queue, new QueueRecord(n, options)).then(
          () => accepted.push(n),
          (error) => expect(error).toBeInstanceOf(QueueUnavailableError),
        );
      }
    };
    await Promise.all(range(100).map(emitInTurn));
    expect(accepted.length).toBeGreaterThan(9000);
    expect(await queues.stats(queue)).toMatchObject({ enqueued: accepted.length, waiting: accepted.length });
    const batches = await queues.collect<number[]>(queue, { batch: 1000, concurrency: 1 });
    await queues.idle(queue);
    expect(batches.flat()).toEqual(ascending(accepted));
  },
);

it('stops intake near maxmemory while the backlog and its follow-ups still drain', async () => {
  const [queue, followUps] = [freshName(), freshName()];
  const used = Number(/used_memory:(\d+)/.exec(await redis().command('INFO', 'memory'))![1]);
  await withSetting('maxmemory', String(used + 20e6), async () => {
    const [intake, inner] = [queues.connect(), queues.connect({ whenFull: 'overflow' })];
    let accepted = 0;
    const fill = async () => {
      for (; accepted < 1000; accepted++) await intake.enqueue(queue, Buffer.alloc(60_000));
    };
    await expect(fill()).rejects.toThrow(QueueFullError);
    await redis().command('CONFIG', 'SET', 'maxmemory', used + 10e6);
    await until(() =>
      intake.ping().then(
        () => false,
        (error) => error instanceof QueueFullError,
      ),
    );
    const received = await queues.collect<number>(followUps);
    let n = 0;
    await queues.listen(queue, () => inner.enqueue(followUps, n++));
    await queues.idle([queue, followUps]);
    expect(ascending(received)).toEqual(range(accepted));
    await until(() => intake.enqueue(queue, 1));
  });
});

it('keeps queues of the same name apart in two databases', async () => {
  const [queue, url] = [freshName(), `${redis().url}/3`];
  const received = await queues.collect(queue, {}, { url });
  await queues.client.enqueue(queue, 'zero');
  await queues.connect({ url }).enqueue(queue, 'three');
  await until(() => received.length > 0);
  expect([received, await queues.stats(queue)]).toMatchObject([['three'], { waiting: 1, consumers: [] }]);
});
