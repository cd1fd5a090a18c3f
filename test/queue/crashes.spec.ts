import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type ListenerOptions, QueueRecord, type RedisQueueServerOptions } from '#queue';
import { LEASE_GRACE_MS } from '../../libs/queue/src/redis/lua/claims.js';
import { type PaybeltProcess, spawnNode } from '../support/paybelt-process.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { until } from '../support/until.js';
import type { Task } from './support/replica-tasks.js';
import { freshName, range, useQueues } from './support/use-queues.js';

const queues = useQueues();
const replicas: PaybeltProcess[] = [];
const folder = makeTempFolder('crashes');
afterAll(() => removeFolder(folder));
afterEach(() => Promise.all(replicas.splice(0).map((replica) => replica.kill())));

function spawnReplica(
  names: string | string[],
  listener: ListenerOptions = {},
  server: Partial<RedisQueueServerOptions> = {},
  program = 'replica',
) {
  const plan = { queues: names, listener, server: { url: queues.topology.url, ...server } };
  replicas.push(spawnNode(`dist/test/queue/support/${program}.js`, [JSON.stringify(plan)]));
  return replicas.at(-1)!;
}

const spawnNest: typeof spawnReplica = (names, listener, server) =>
  spawnReplica(names, listener, server, 'nest-replica');

const namesOf = (tasks: Task[]) => tasks.map(({ name }) => name);

/** A task that goes on until the test lets it end. */
function held(name: string, act: 'block' | 'wait') {
  const file = join(folder, freshName('end'));
  return { task: { name, act, until: file }, end: () => writeFileSync(file, '') };
}

async function letPass(queue: string, milliseconds: number) {
  const end = (await queues.client.now(queue)) + milliseconds;
  await until(async () => (await queues.client.now(queue)) > end);
}

/** Starts a second listener, and gives it longer than it would need to take over from a silent holder. */
async function letRivalWatch(queue: string, lease = 0) {
  const received = await queues.collect(queue);
  await letPass(queue, lease + LEASE_GRACE_MS + 500);
  return received;
}

it('hands the messages of a killed replica on long before its lease ends, in order and under the same ids', async () => {
  const queue = freshName();
  await queues.client.command(queue, 'RPUSH', queue, JSON.stringify({ name: 'plain', act: 'hang' }));
  const ordered = ['first', 'second'].map(
    (name) => new QueueRecord({ name, act: 'hang' }, { orderKey: 'k' }),
  );
  await queues.client.enqueueAll(queue, ordered);
  const victim = spawnReplica(queue, {}, { lease: 600_000 });
  await victim.untilOutput(/start plain\nstart first/);
  const [claims] = await queues.keysLike(`${queue}}:held`);
  const claimed = (await queues.client.command<string[]>(claims, 'HVALS', claims)).join();

  const seen: [string, number, boolean][] = [];
  await queues.listen(queue, ({ name }, { message }) =>
    seen.push([name, message.attempt, claimed.includes(message.id)]),
  );
  await victim.kill();
  await queues.idle(queue);
  expect(seen).toEqual([
    ['plain', 1, true],
    ['first', 1, true],
    ['second', 1, false],
  ]);
});

it('does not redeliver from a replica that blocks its event loop for longer than every timeout but the lease', async () => {
  const [queue, heavy] = [freshName(), held('heavy', 'block')];
  await queues.client.enqueue(queue, heavy.task);
  const blocked = spawnReplica(queue, {}, { timeout: 1000 });
  await blocked.untilOutput(/start heavy/);
  const other = await letRivalWatch(queue);
  heavy.end();
  await queues.idle(queue);
  expect([other, blocked.output.match(/start heavy/g)?.length]).toEqual([[], 1]);
});

it('runs a job once that blocks its event loop for longer than the lease, but within its timeout', async () => {
  const [queue, heavy] = [freshName(), held('heavy', 'block')];
  await queues.client.enqueue(queue, heavy.task);
  const blocked = spawnReplica(queue, { timeout: 600_000 }, { lease: 300 });
  await blocked.untilOutput(/start heavy/);
  // The thread that renews the lease can take longer to start than so short a lease lasts.
  await queues.untilLeaseIsRenewed(queue);
  const other = await letRivalWatch(queue, 300);
  heavy.end();
  await queues.idle(queue);
  expect([other, blocked.output.match(/start heavy/g), await queues.stats(queue)]).toMatchObject([
    [],
    ['start heavy'],
    { completed: 1 },
  ]);
});

it.each([
  ['is frozen meanwhile', 600_000, true],
  ['is past its timeout', 500, false],
])('takes over from a blocked replica that %s', async (_, timeout, freezes) => {
  const queue = freshName();
  await queues.client.enqueue(queue, { name: 'heavy', act: 'block' });
  const blocked = spawnReplica(queue, { timeout }, { lease: 300 });
  await blocked.untilOutput(/start heavy/);
  if (freezes) blocked.freeze();
  const other = await queues.collect<Task>(queue);
  await queues.idle(queue);
  expect(namesOf(other)).toEqual(['heavy']);
});

it.each(['waits', 'runs in a replica that dies'])(
  'counts a success that comes after the lease, while the message %s',
  async (where) => {
    const [queue, { inspector }] = [freshName(), queues.client];
    const { task, end } = held('a', 'wait');
    await queues.client.enqueue(queue, new QueueRecord(task, { id: 'a' }));
    const late = spawnReplica(queue, { keepFinished: {} }, { lease: 300 });
    await late.untilOutput(/start a/);
    late.freeze();
    if (where === 'waits') {
      await inspector.pause(queue);
      const { app } = await queues.listen(queue, jest.fn());
      await until(async () => (await queues.stats(queue)).waiting === 1);
      await app.close();
    } else {
      const second = spawnReplica(queue);
      await second.untilOutput(/start a/);
      await second.kill();
      await inspector.pause(queue);
    }
    end();
    late.thaw();
    await late.untilOutput(/after its lease had been lost/);
    await until(async () => (await queues.keysLike(`{${queue}}:expiries`)).length > 0);
    await inspector.resume(queue);
    await queues.client.waitFor(queue, 'a');
    expect([late.output.match(/start a/g), await queues.stats(queue)]).toMatchObject([
      ['start a'],
      { completed: 1 },
    ]);
  },
);

it('counts no crash against a job that outlasts graceful shutdowns', async () => {
  const queue = freshName();
  await queues.client.enqueue(queue, { name: 'long', act: 'wait' });
  for (const _ of range(2)) {
    const replica = spawnNest(queue, { maxCrashes: 2 }, { drainTimeout: 20 });
    await replica.untilOutput(/start long/);
    await replica.stop();
  }
  const last = await queues.collect<Task>(queue, { maxCrashes: 2 });
  await queues.idle(queue);
  expect(namesOf(last)).toEqual(['long']);
});

it('takes over from a frozen replica after its lease, and ignores that replica’s late ack', async () => {
  const queue = freshName();
  await queues.client.enqueue(queue, new QueueRecord({ name: 'a', act: 'hang' }, { id: 'a' }));
  const frozen = spawnNest(queue, {}, { lease: 300 });
  await frozen.untilOutput(/start a/);
  frozen.freeze();
  const taken: Task[] = [];
  await queues.listen(queue, (task: Task) => new Promise(() => taken.push(task)));
  await until(() => taken.length === 1);
  frozen.thaw();
  await frozen.untilOutput(/aborted a\nend a/);
  await frozen.stop();
  expect(await queues.stats(queue)).toMatchObject({ active: 1, completed: 0 });
  expect(await queues.client.lookup(queue, 'a')).toMatchObject({ state: 'waiting' });
});

it('dead-letters a message that kills its process, but neither its batch-mates nor a neighbour in another queue', async () => {
  const [queue, neighbour] = [freshName(), freshName()];
  const tasks = range(30).map((n) => ({ name: `t${n}`, act: n === 11 ? 'die' : undefined }));
  const slow = held('slow', 'wait');
  await queues.client.enqueue(neighbour, slow.task);
  await queues.client.enqueueAll(queue, tasks);
  let deaths = 0;
  const supervise = (): void =>
    void spawnReplica([neighbour, queue], { batch: 30, maxCrashes: 3 }).exited.then(
      () => replicas.length > 0 && ++deaths && supervise(),
    );
  supervise();
  // The neighbour outlasts two processes. In the next, nothing that may be the culprit must start while it runs.
  await until(() => deaths >= 2 && replicas.at(-1)!.output.includes('start slow'), { timeout: 50_000 });
  await letPass(queue, 300);
  slow.end();
  await queues.client.inspector.untilIdle([queue, neighbour], { timeout: 50_000 });
  expect((await queues.client.inspector.deadLetters(queue)).letters).toMatchObject([
    { error: { name: 'CrashError' }, preview: JSON.stringify(tasks[11]) },
  ]);
  expect([deaths, await queues.stats(queue), await queues.stats(neighbour)]).toMatchObject([
    3,
    { completed: 29 },
    { completed: 1, dead: 0 },
  ]);
});

it('drains on SIGTERM with no redelivery', async () => {
  const [queue, { task, end }] = [freshName(), held('', 'wait')];
  await queues.client.enqueueAll(
    queue,
    range(4).map((n) => ({ ...task, name: `t${n}` })),
  );
  const leaving = spawnNest(queue, { concurrency: 2 });
  await leaving.untilOutput(/start t1/);
  const stopped = leaving.stop();
  await until(async () => (await queues.leasesOf(queue)).includes('leaving'));
  end();
  await stopped;
  const rest = await queues.collect<Task>(queue);
  await queues.idle(queue);
  const ended = [...leaving.output.matchAll(/end (\w+)/g)].map(([, name]) => name);
  expect([ended.sort(), namesOf(rest)]).toEqual([
    ['t0', 't1'],
    ['t2', 't3'],
  ]);
});

it.each(['a publisher', 'another subscriber'])(
  'has %s remove the private subscription of a killed instance',
  async (who) => {
    const [exchange, name] = [freshName(), freshName('private')];
    const victim = spawnReplica(name, { exchange, private: true });
    await victim.untilOutput(/listening/);
    await queues.client.broadcast(exchange, '', { name: 'a', act: 'hang' });
    await victim.untilOutput(/start a/);
    await victim.kill();
    if (who === 'a publisher')
      await until(async () => (await queues.client.broadcast(exchange, '', {})).queues.length === 0);
    else await queues.collect(freshName(), { exchange });
    await until(async () => (await queues.client.inspector.bindings(exchange)).every(({ owner }) => !owner));
    expect(await queues.keysLike(name)).toEqual([]);
  },
);

it("frees a killed replica's global and group slots, and ends what was canceled in it", async () => {
  const queue = freshName();
  const limits = { globalConcurrency: 2, group: { concurrency: 1 } };
  const records = ['a1', 'a2', 'b1', 'b2'].map(
    (name) => new QueueRecord({ name, act: 'hang' }, { id: name, group: name[0] }),
  );
  await queues.client.enqueueAll(queue, records);
  const victim = spawnReplica(queue, limits);
  await victim.untilOutput(/start a1\nstart b1/);
  const received = await queues.collect<Task>(queue, limits);
  victim.freeze();
  await queues.client.cancel(queue, 'b1');
  expect(received).toEqual([]);
  await victim.kill();
  await queues.idle(queue);
  expect(namesOf(received).sort()).toEqual(['a1', 'a2', 'b2']);
});

it('takes a push back from an idle replica that is frozen, which then does not run it', async () => {
  const queue = freshName();
  const frozen = spawnNest(queue, {}, { lease: 600_000 });
  await frozen.untilOutput(/listening/);
  await queues.client.enqueue(queue, { name: 'first' });
  await queues.idle(queue);
  frozen.freeze();
  await queues.client.enqueue(queue, { name: 'second' });
  const received = await queues.collect<Task>(queue);
  await queues.idle(queue);
  frozen.thaw();
  await frozen.stop();
  expect([namesOf(received), frozen.output.match(/start \w+/g)]).toEqual([['second'], ['start first']]);
});

it('leaves a push with the idle replica that took it, even if its listener then blocks', async () => {
  const queue = freshName();
  const blocked = spawnReplica(queue);
  await blocked.untilOutput(/listening/);
  await queues.client.enqueue(queue, { name: 'first' });
  await queues.idle(queue);
  const heavy = held('heavy', 'block');
  await queues.client.enqueue(queue, heavy.task);
  await blocked.untilOutput(/start heavy/);
  const other = await letRivalWatch(queue);
  heavy.end();
  await queues.idle(queue);
  expect(other).toEqual([]);
});

it('shows how long a frozen replica has been silent, even an idle one', async () => {
  const queue = freshName();
  const frozen = spawnReplica(queue, {}, { lease: 300 });
  await frozen.untilOutput(/listening/);
  const silence = async () => (await queues.stats(queue)).consumers[0].silentMs!;
  frozen.freeze();
  await until(async () => (await silence()) > 500);
  frozen.thaw();
  await until(async () => (await silence()) < 500);
});
