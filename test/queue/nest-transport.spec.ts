// What Nest's own transports do in their integration specs, and what a request promises beyond that.
import { Controller, UseInterceptors } from '@nestjs/common';
import { Ctx, EventPattern, MessagePattern, Payload } from '@nestjs/microservices';
import { context, propagation, SpanKind, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { firstValueFrom, lastValueFrom, of, toArray } from 'rxjs';
import { defineQueue, type QueueContext, QueueRecord } from '#queue';
import { OpenTelemetry } from '../../libs/queue/src/opentelemetry.js';
import { until } from '../support/until.js';
import { freshName, useQueues } from './support/use-queues.js';

const queues = useQueues();

function responder(pattern: unknown, answer: (data: any, context: QueueContext) => unknown) {
  @Controller()
  class Responder {
    @MessagePattern(pattern)
    @UseInterceptors({ intercept: (_, next) => next.handle() })
    answer(@Payload() data: unknown, @Ctx() context: object) {
      return answer(data, context as QueueContext);
    }
  }
  return { controllers: [Responder] };
}

it("carries the dispatch hook's metadata on events and requests, under a record's own headers", async () => {
  const [queue, pattern] = [freshName(), { cmd: freshName() }];
  const seen: unknown[] = [];
  await queues.listen(queue, (_, context) => seen.push([context.getPattern(), context.getMetadata()]), {
    concurrency: 1,
  });
  await queues.boot(responder(pattern, (_, context) => [context.getPattern(), context.getMetadata()]));
  await lastValueFrom(queues.client.emit(queue, 1));
  const patterns: unknown[] = [];
  queues.client.setOnDispatchHook((packet) => {
    patterns.push(packet.pattern);
    packet.metadata = { tenant: 'hook', locale: 'de' };
  });
  await lastValueFrom(queues.client.emit(queue, 2));
  await queues.client.enqueueAll(queue, [new QueueRecord(3, { headers: { tenant: 'own' } })]);
  await queues.idle(queue);
  expect(seen).toEqual([
    [queue, undefined],
    [queue, { tenant: 'hook', locale: 'de' }],
    [queue, { tenant: 'own', locale: 'de' }],
  ]);
  expect(await lastValueFrom(queues.client.send(pattern, 4))).toEqual([
    JSON.stringify(pattern),
    { tenant: 'hook', locale: 'de' },
  ]);
  expect(patterns).toEqual([queue, queue, pattern]);
});

it.each([[Buffer.from([0, 255, 10])], [0], [''], [false], [null], [undefined]])(
  'replies with %p',
  async (value) => {
    const queue = freshName();
    await queues.boot(responder(queue, () => value));
    expect(await lastValueFrom(queues.client.send(queue, 1).pipe(toArray()))).toStrictEqual([value]);
  },
);

it('passes whole packets through serializers and deserializers, in both directions', async () => {
  const [queue, events] = [freshName(), freshName()];
  const codec = {
    serializer: { serialize: (packet: unknown) => Buffer.from(JSON.stringify(packet)).reverse() },
    deserializer: {
      deserialize: async (value: unknown) =>
        Buffer.isBuffer(value)
          ? JSON.parse(Buffer.from(value).reverse().toString())
          : { data: `foreign ${value}` },
    },
  };
  await queues.boot(
    responder(queue, (n) => of(n, n * 2)),
    codec,
  );
  const received = await queues.collect(events, { concurrency: 1 }, codec);
  const client = queues.connect(codec);
  expect(await lastValueFrom(client.send(queue, 21).pipe(toArray()))).toEqual([21, 42]);
  await client.enqueue(events, { a: 1 });
  await client.command(events, 'RPUSH', events, 'text');
  await until(() => received.length === 2);
  expect(received).toEqual([{ a: 1 }, 'foreign text']);
});

it('takes a serializer or a deserializer on one side alone', async () => {
  const [first, second] = [freshName(), freshName()];
  const shout = (packet: any) => ({ ...packet, data: packet.data.toUpperCase() });
  const plain = await queues.collect(first);
  const deserialized = await queues.collect(second, {}, { deserializer: { deserialize: shout } });
  await queues.connect({ serializer: { serialize: shout } }).enqueue(first, 'one');
  await queues.client.enqueue(second, 'two');
  await queues.idle([first, second]);
  expect([plain, deserialized]).toEqual([['ONE'], ['TWO']]);
});

it("leaves an application its own keys in a decorator's extras, but no near miss of an option", async () => {
  const extras = { roles: ['admin'], match: 'x', description: 'mine', concurrency: 1 };
  const { server } = await queues.listen('extras', jest.fn(), extras);
  expect(server.getHandlerByPattern('extras')?.extras).toEqual(extras);
  for (const name of ['atempts', 'rate_limit', 'timeOut', 'bacth', 'limiter']) {
    await expect(queues.listen('typo', jest.fn(), { [name]: 1 })).rejects.toThrow(`"${name}"`);
  }
});

it.each(['orders.*', 'orders.#', 'orders/+/paid', 'orders.>', /orders/])(
  'refuses the wildcard %p',
  (pattern) => expect(queues.listen(pattern as string, jest.fn())).rejects.toThrow('is a wildcard'),
);

it('takes a definition as the pattern of @EventPattern', async () => {
  const [queue, seen] = [defineQueue<number>(freshName()), jest.fn()];
  @Controller()
  class Listener {
    @EventPattern(queue)
    handle(n: number) {
      seen(n);
    }
  }
  await queues.boot({ controllers: [Listener] });
  await queues.client.enqueue(queue, 7);
  await queues.idle(queue.name);
  expect(seen.mock.calls).toEqual([[7]]);
});

it('connects and listens again after close', async () => {
  const [queue, client, handled] = [freshName(), queues.connect(), jest.fn()];
  const { app, server } = await queues.boot(responder(queue, (n) => n + 1));
  server.on('handled', handled);
  expect(await lastValueFrom(client.send(queue, 1))).toBe(2);
  await Promise.all([client.close(), server.close()]);
  await expect(client.enqueue(queue, 0)).rejects.toThrow('closed');
  await Promise.all([client.connect(), app.listen()]);
  expect([await firstValueFrom(client.status), await firstValueFrom(server.status)]).toEqual([
    'connected',
    'connected',
  ]);
  expect(await lastValueFrom(client.send(queue, 2))).toBe(3);
  await client.close();
  expect(await lastValueFrom(client.send(queue, 3))).toBe(4);
  await until(() => handled.mock.calls.length === 3);
});

it.each([false, true])(
  "continues the sender's trace, links a batch, and marks a failure (errorText: %s)",
  async (errorText) => {
    const exporter = new InMemorySpanExporter();
    const provider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
    provider.register();
    const [single, batches, telemetry] = [freshName(), freshName(), new OpenTelemetry()];
    const client = queues.connect({ telemetry });
    const sendInTrace = (queue: string) =>
      trace.getTracer('test').startActiveSpan('checkout', async (span) => {
        await client.enqueue(queue, 1);
        return span.spanContext();
      });
    const senders = [await sendInTrace(single), await sendInTrace(batches), await sendInTrace(batches)];
    await queues.listen(
      single,
      () => Promise.reject(new RangeError('a name')),
      { attempts: 1 },
      { telemetry, errorText },
    );
    await queues.listen(batches, jest.fn(), { batch: 10 }, { telemetry });
    await queues.idle([single, batches]);
    const spans = exporter.getFinishedSpans();
    [trace, context, propagation].forEach((api) => api.disable());

    const sent = spans.find(({ name }) => name === `send ${single}`)!;
    expect(sent).toMatchObject({ kind: SpanKind.PRODUCER, parentSpanContext: { spanId: senders[0].spanId } });
    const failed = spans.find(({ name }) => name === `process ${single}`)!;
    expect(failed).toMatchObject({
      parentSpanContext: { traceId: senders[0].traceId, spanId: sent.spanContext().spanId },
      attributes: { 'error.type': 'RangeError' },
    });
    expect([failed.status.message, failed.events.length]).toEqual(errorText ? ['a name', 1] : [undefined, 0]);
    const batch = spans.find(({ attributes }) => attributes['messaging.batch.message_count'] === 2);
    expect(batch?.links.map((link) => link.context.traceId)).toEqual([
      senders[1].traceId,
      senders[2].traceId,
    ]);
  },
);

it("works under Jest's fake timers, with delays on the queue's own clock", async () => {
  jest.useFakeTimers();
  try {
    const [queue, asked, client] = [freshName(), freshName(), queues.connect()];
    const received = await queues.collect(queue);
    const { app } = await queues.boot(responder(asked, (n) => n + 1));
    await client.enqueueAll(queue, ['now', new QueueRecord('later', { delay: 60_000 })]);
    await client.inspector.untilIdle(queue);
    expect(received).toEqual(['now']);
    await client.inspector.advanceClock(60_001);
    await client.inspector.untilIdle(queue, { includeDelayed: true });
    expect(received).toEqual(['now', 'later']);
    expect(await lastValueFrom(client.send(asked, 1))).toBe(2);
    await Promise.all([client.close(), app.close()]);
  } finally {
    jest.useRealTimers();
  }
});
