import { until } from '../support/until.js';
import { freshName, QUICK_RETRIES, range, useQueues } from './support/use-queues.js';

const queues = useQueues();

function push(queue: string, ...elements: (string | Buffer)[]) {
  return queues.client.command(queue, 'RPUSH', queue, ...elements);
}

it('reads JSON, text and bytes as people push them', async () => {
  const queue = freshName();
  const received = await queues.collect(queue);
  const bytes = Buffer.from([1, 0xff, 0xfe]);
  await push(queue, '{"to":"a"}', '\ufeff{"to":"b"}\r\n', 'Hello, wörld\nagain', '', '007', bytes);
  await queues.idle(queue);
  expect(received).toEqual([{ to: 'a' }, { to: 'b' }, 'Hello, wörld\nagain', '', '007', bytes]);
});

it('takes two equal pushes for two messages, and a redelivery for the same one', async () => {
  const queue = freshName();
  const ids: string[] = [];
  await queues.listen(
    queue,
    (_, { message }) => {
      ids.push(message.id);
      expect([message.plain, message.body.toString()]).toEqual([true, '9007199254740993']);
      if (message.attempt === 1) throw new Error('once');
    },
    { ...QUICK_RETRIES, attempts: 2 },
  );
  await push(queue, '9007199254740993', '9007199254740993');
  await queues.idle(queue, true);
  expect(ids[0]).not.toBe(ids[1]);
  expect(ids.slice(2).sort()).toEqual(ids.slice(0, 2).sort());
  expect((await queues.stats(queue)).completed).toBe(2);
});

it("is first in, first out for an LPUSH producer, and for the client's emits beside it", async () => {
  const queue = freshName();
  const received = await queues.collect(queue, { producersUse: 'LPUSH', concurrency: 3 });
  await queues.client.inspector.pause(queue);
  await queues.client.command(queue, 'LPUSH', queue, ...range(10));
  await queues.client.enqueueAll(queue, [10, 11]);
  await queues.client.inspector.resume(queue);
  await queues.idle(queue);
  expect(received).toEqual(range(12));
});

it('works on a list whose name has a hash tag of its own', async () => {
  const queue = `{app}:${freshName()}`;
  const received = await queues.collect(queue);
  await push(queue, 'tagged');
  await until(() => received.length > 0);
  expect(received).toEqual(['tagged']);
});

it('dead-letters, whole, what is too large or only looks like an envelope', async () => {
  const queue = freshName();
  const received = await queues.collect(queue, {}, { maxMessageBytes: 100 });
  await push(queue, 'x'.repeat(101), '\x01PB nonsense', 'fine');
  await queues.idle(queue);
  const { letters } = await queues.client.inspector.deadLetters(queue);
  expect(letters.map(({ preview }) => preview).sort()).toEqual(['\x01PB nonsense', 'x'.repeat(101)]);
  expect(received).toEqual(['fine']);
});

// These bytes are what a release leaves waiting in Redis, so every later one has to read them.
it('reads format 1 as documented', async () => {
  const queue = freshName();
  const seen: object[] = [];
  await queues.listen(
    queue,
    (data, { message: { id, fingerprint, enqueuedAt, attempt, snoozes, topic, headers } }) =>
      seen.push({ data, id, fingerprint, enqueuedAt, attempt, snoozes, topic, headers }),
  );
  const fields = [
    '\x01PB1order-1',
    '#abc',
    '',
    '1800000000000',
    '',
    '2',
    '',
    '3',
    'j{"topic":"a.b","headers":{"h":"v"}}',
  ];
  await push(queue, `${fields.join('\x1f')}\n{"n":1}`);
  await queues.idle(queue);
  expect(seen).toEqual([
    {
      data: { n: 1 },
      id: 'order-1',
      fingerprint: 'abc',
      enqueuedAt: 18e11,
      attempt: 3,
      snoozes: 3,
      topic: 'a.b',
      headers: { h: 'v' },
    },
  ]);
});

it('keeps a message of a newer format for a replica that understands it', async () => {
  const queue = freshName();
  const received = await queues.collect(queue, { attempts: 1 });
  await push(queue, `${['\x01PB3new', '', '', '1', '', '', '', '', 'z?', 'more'].join('\x1f')}\nfuture`);
  await queues.idle(queue);
  expect([received, await queues.stats(queue)]).toMatchObject([[], { delayed: 1, dead: 0 }]);
});

it('takes an id and a delay from another client', async () => {
  const queue = freshName();
  const seen: unknown[] = [];
  await queues.listen(queue, (data, { message }) => seen.push([message.id, data]));
  const large = 'x'.repeat(50_000);
  await push(
    queue,
    '\x01PB{"id":"a"}\n{"n":1}',
    '\x01PB{"id":"a"}\n{"n":2}',
    `\x01PB{"id": "b", "delay": 3600000}\n${large}`,
    '\x01PB{"jobId":"c"}\n3',
  );
  await queues.idle(queue);
  expect([seen, await queues.client.job(queue, 'b')]).toMatchObject([
    [['a', { n: 1 }]],
    { state: 'delayed' },
  ]);
  expect((await queues.client.inspector.deadLetters(queue)).letters[0].error.message).toContain(
    'id, delay, dueAt',
  );
  await queues.client.inspector.advanceClock(3_600_001);
  await queues.idle(queue);
  expect([seen[1], await queues.client.lookup(queue, 'b')]).toMatchObject([['b', large], { state: 'done' }]);
});
