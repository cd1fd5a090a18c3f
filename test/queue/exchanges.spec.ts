import { QueueRecord } from '#queue';
import { until } from '../support/until.js';
import { ascending, freshName, range, useQueues } from './support/use-queues.js';

const queues = useQueues();

function listOf(list: string) {
  return queues.client.command(list, 'LRANGE', list, 0, -1);
}

describe('a broadcast', () => {
  it('reaches the subscriptions whose topics match, and names them', async () => {
    const [exchange, all, payments, refunds] = range(4).map(() => freshName());
    const topics: unknown[] = [];
    await queues.listen(all, (_, { message }) => topics.push(message.topic), { exchange });
    const paid = await queues.collect(payments, { exchange, topics: ['payment.*'] });
    const refunded = await queues.collect(refunds, { exchange, topics: ['refund.#'] });
    const receipts = await queues.client.broadcastAll(exchange, [
      { topic: 'payment.failed', data: 1 },
      { topic: 'payment.failed.twice', data: 2 },
      { topic: 'refund', data: Buffer.from('three') },
    ]);
    await queues.idle([all, payments, refunds]);
    expect(receipts.map((receipt) => receipt.queues.toSorted())).toEqual([
      [all, payments].sort(),
      [all],
      [all, refunds].sort(),
    ]);
    expect([topics, paid, refunded]).toEqual([
      ['payment.failed', 'payment.failed.twice', 'refund'],
      [1],
      [Buffer.from('three')],
    ]);
    expect((await queues.stats('paybelt:relay')).waiting).toBe(0);
  });

  it('tells the caller when nobody is bound, and stores nothing', async () => {
    const exchange = freshName('unheard');
    expect((await queues.client.broadcast(exchange, 'a', 1)).queues).toEqual([]);
    expect((await queues.client.boundTopics(exchange))('a')).toBe(false);
    expect(await queues.keysLike(exchange)).toEqual([]);
  });

  it('is deduped by id in each queue', async () => {
    const [exchange, ...names] = range(3).map(() => freshName());
    const received = await Promise.all(names.map((name) => queues.collect(name, { exchange })));
    for (let i = 0; i < 2; i++)
      await queues.client.broadcast(exchange, '', new QueueRecord(i, { id: 'event' }));
    await queues.idle(names);
    expect(received).toEqual([[0], [0]]);
  });

  it('can be delayed and cancelled, also when only a plain list is bound', async () => {
    const [exchange, list] = [freshName(), freshName()];
    await queues.client.bind(exchange, list, { plain: true });
    await queues.client.broadcast(exchange, '', new QueueRecord({ x: 7 }, { delay: 60_000 }));
    const { id } = await queues.client.broadcast(exchange, '', new QueueRecord({ x: 8 }, { delay: 60_000 }));
    expect(await queues.client.cancelBroadcast(exchange, id)).toBe(true);
    expect(await listOf(list)).toEqual([]);
    await queues.client.inspector.advanceClock(60_001);
    await queues.idle([], true);
    expect(await listOf(list)).toEqual(['{"x":7}']);
  });

  it('that broke off halfway is finished by another process, and doubles nothing', async () => {
    const [exchange, reached, missed] = range(3).map(() => freshName());
    const publisher = queues.connect();
    for (const list of [reached, missed]) await publisher.bind(exchange, list, { plain: true });
    await queues.client.command(missed, 'SET', missed, 'in the way');
    await expect(publisher.broadcast(exchange, '', 'news')).rejects.toThrow('WRONGTYPE');
    await publisher.close();
    await queues.client.command(missed, 'DEL', missed);
    expect([await listOf(reached), await listOf(missed)]).toEqual([['"news"'], []]);

    await queues.collect(freshName());
    await queues.client.inspector.advanceClock(2001);
    await queues.idle([], true);
    expect([await listOf(reached), await listOf(missed)]).toEqual([['"news"'], ['"news"']]);
  });
});

describe('a named subscription', () => {
  it('catches up after being offline, shared by its replicas', async () => {
    const [exchange, name] = [freshName(), freshName()];
    await (await queues.listen(name, () => undefined, { exchange })).app.close();
    await Promise.all(range(300).map((n) => queues.client.broadcast(exchange, '', n)));
    const replicas = await Promise.all(range(2).map(() => queues.collect<number>(name, { exchange })));
    await queues.idle(name);
    expect(ascending(replicas.flat())).toEqual(range(300));
  });

  it('fails on its own', async () => {
    const [exchange, good, bad] = range(3).map(() => freshName());
    const received = await queues.collect(good, { exchange });
    await queues.listen(bad, () => Promise.reject(new Error('no')), {
      exchange,
      attempts: 2,
      backoff: { first: 1 },
    });
    await queues.client.broadcast(exchange, '', 'once');
    await queues.idle([good, bad], true);
    expect([received, (await queues.stats(good)).dead, (await queues.stats(bad)).dead]).toEqual([
      ['once'],
      0,
      1,
    ]);
  });

  it('can be removed, with or without what it holds', async () => {
    const [exchange, kept, purged] = [freshName(), freshName('kept'), freshName('purged')];
    for (const name of [kept, purged]) await queues.client.bind(exchange, name);
    await queues.client.broadcast(exchange, '', 1);
    await queues.client.unbind(exchange, kept);
    await queues.client.unbind(exchange, purged, { purge: true });
    expect((await queues.client.broadcast(exchange, '', 2)).queues).toEqual([]);
    expect((await queues.stats(kept)).waiting).toBe(1);
    expect(await queues.keysLike(purged)).toEqual([]);
    expect(await queues.client.inspector.queues()).not.toContain(purged);
  });

  it('gets no key back from a broadcast that read its binding just before the deletion', async () => {
    const [exchange, name] = [freshName(), freshName()];
    await queues.client.bind(exchange, name);
    await queues.client.command(name, 'DEL', `{${name}}:meta`);
    await queues.client.broadcast(exchange, '', 'x'.repeat(100_000));
    expect(await queues.keysLike(name)).toEqual([]);
  });

  it('comes back when Redis has lost everything', async () => {
    const [exchange, name] = [freshName(), freshName()];
    const received = await queues.collect(name, { exchange });
    await queues.wipe();
    await until(async () => (await queues.client.broadcast(exchange, '', 'again')).queues.length > 0);
    await until(() => received.length > 0);
    await until(async () => (await queues.client.inspector.queues()).includes(name));
  });
});

describe('a private subscription', () => {
  it('gives each instance its own copy, and goes with it', async () => {
    const [exchange, name] = [freshName(), freshName('private')];
    const staying = await queues.collect(name, { exchange, private: true });
    const leaving: unknown[] = [];
    const { app } = await queues.listen(name, (data) => leaving.push(data), { exchange, private: true });
    await queues.idle((await queues.client.broadcast(exchange, '', 1)).queues);
    await app.close();
    const receipt = await queues.client.broadcast(exchange, '', 2);
    await queues.idle(receipt.queues);
    expect([staying, leaving]).toEqual([[1, 2], [1]]);
    expect((await queues.keysLike(name)).filter((key) => !key.includes(receipt.queues[0]))).toEqual([]);
  });
});

it('gives bare payloads to a plain list that has an idle listener of ours', async () => {
  const [exchange, list] = [freshName(), freshName()];
  const received = await queues.collect(list);
  await queues.client.bind(exchange, list, { plain: true });
  await queues.client.broadcast(exchange, '', { n: 1 });
  await queues.idle(list);
  expect(received).toEqual([{ n: 1 }]);
});

it('unbinds a queue from one of two exchanges, and deletes it only with the last', async () => {
  const [queue, first, second] = [freshName(), freshName(), freshName()];
  const { client } = queues;
  for (const exchange of [first, second]) await client.bind(exchange, queue);
  await client.broadcast(second, '', 1);
  expect(await client.inspector.unbind(first, queue, { purge: true })).toEqual({
    deleted: false,
    deletedMessages: 0,
    stillBoundTo: [second],
  });
  expect((await client.broadcast(first, '', 2)).queues).toEqual([]);
  expect(await client.inspector.unbind(second, queue, { purge: true })).toEqual({
    deleted: true,
    deletedMessages: 1,
    stillBoundTo: [],
  });
  expect(await queues.keysLike(`{${queue}}`)).toEqual([]);
});
