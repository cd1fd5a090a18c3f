import { performance } from 'node:perf_hooks';
import { asRecord, QueueRecord, type RecordOptions } from '../record.js';
import { type Binding, readBindings } from '../redis/bindings.js';
import { Code } from '../redis/codes.js';
import { encode, type Outgoing, reopen } from '../redis/encode.js';
import { RELAY_AFTER_MS, RELAY_QUEUE } from '../redis/keys.js';
import type { RedisLink } from '../redis/link.js';
import type { Batcher } from './batcher.js';
import { pushBatcher } from './push-batcher.js';
import type { QueueMessage } from './delivery.js';
import type { Producer } from './producer.js';
import type { Subscriptions } from './subscriptions.js';
import { topicMatcher } from './topics.js';

const SWEEP_EVERY_MS = 1000;

export interface Broadcast {
  topic: string;
  /** A payload or a `QueueRecord`. */
  data: unknown;
}

export interface BroadcastReceipt {
  id: string;
  /** The queues that are bound to the topic. When it is empty, nobody gets the message. */
  queues: string[];
}

interface Route {
  binding: Binding;
  messages: Outgoing[];
}

/**
 * Publishes to exchanges. No script can reach several queues of a Cluster, so a batch for more than one is
 * first stored as a delayed message of the relay queue, and canceled there once every queue has it. After a
 * crash the relay repeats the pushes, and each queue skips a batch that it has seen. A delayed broadcast is
 * the same message, never canceled.
 */
export class Broadcaster {
  private readonly batcher: Batcher<{ exchange: string; messages: Outgoing[] }, (topic: string) => string[]>;
  private readonly backgroundTasks = new Set<Promise<unknown>>();
  private readonly sweptAt = new Map<string, number>();

  constructor(
    private readonly link: RedisLink,
    private readonly producer: Producer,
    private readonly subscriptions: Subscriptions,
  ) {
    this.batcher = pushBatcher(link.timeout, async (items) => {
      const queuesOf = await this.publish(
        items[0].exchange,
        items.flatMap(({ messages }) => messages),
      );
      return items.map(() => queuesOf);
    });
  }

  async broadcast(exchange: string, broadcasts: Broadcast[]): Promise<BroadcastReceipt[]> {
    if (typeof exchange !== 'string' || exchange === '') throw new TypeError('An exchange needs a name');
    const prepared = broadcasts.map(({ topic, data }) => this.prepare(topic, data));
    const messages = prepared.filter(({ delay }) => delay === undefined).map(({ message }) => message);
    const [queuesOf] = await Promise.all([
      this.batcher.add({ exchange, messages }, exchange),
      ...prepared
        .filter(({ delay }) => delay !== undefined)
        .map(({ message, delay }) =>
          this.store(exchange, [message], { id: relayId(exchange, message.id), delay }),
        ),
    ]);
    return prepared.map(({ message }, index) => ({
      id: message.id,
      queues: queuesOf(broadcasts[index].topic),
    }));
  }

  /**
   * Pushes the broadcasts that match its topics to one subscription. Resolves to false, with nothing pushed, if the
   * subscription is past its share of Redis or no longer bound. It is for a publisher that can send them again later.
   */
  async publishTo(exchange: string, binding: Binding, broadcasts: Broadcast[]): Promise<boolean> {
    const shards = await this.subscriptions.shardsOf(binding);
    if (await this.subscriptions.isFull(shards)) return false;
    const matches = topicMatcher(binding.topics);
    const messages = broadcasts
      .filter(({ topic }) => matches(topic))
      .map(({ topic, data }) =>
        encode(asRecord(data), this.producer.maxMessageBytes, { extras: { topic }, detach: !binding.plain }),
      );
    if (messages.length === 0) return true;
    const verdicts = await this.producer.pushTo(binding.queue, shards, { messages, exchange });
    return !verdicts.includes(Code.verdict.skipped);
  }

  cancel(exchange: string, id: string): Promise<boolean> {
    return this.producer.cancelDelayed(RELAY_QUEUE, relayId(exchange, id));
  }

  async boundTopics(exchange: string): Promise<(topic: string) => boolean> {
    return topicMatcher((await readBindings(this.link, exchange)).flatMap(({ topics }) => topics));
  }

  /** The listener of the relay queue. */
  async relay({ id, headers, body }: QueueMessage): Promise<void> {
    let end = 0;
    const messages = headers.lengths
      .split(',')
      .map((length) => reopen(body.subarray(end, (end += Number(length)))));
    const bindings = await readBindings(this.link, headers.exchange);
    await this.deliver(headers.exchange, route(bindings, messages, router(bindings)), id);
  }

  async drained(): Promise<void> {
    await this.batcher.drained();
    await Promise.all(this.backgroundTasks);
  }

  private prepare(topic: string, data: unknown): { message: Outgoing; delay: RecordOptions['delay'] } {
    if (typeof topic !== 'string') throw new TypeError("A topic must be text; '' will do for a fan-out");
    const record = asRecord(data);
    const { delay, ...options } = record.options;
    if (options.fingerprint !== undefined) throw new TypeError('A broadcast takes no fingerprint');
    return {
      message: encode(new QueueRecord(record.data, options), this.producer.maxMessageBytes, {
        extras: { topic },
      }),
      delay,
    };
  }

  private async publish(exchange: string, messages: Outgoing[]): Promise<(topic: string) => string[]> {
    const bindings = await readBindings(this.link, exchange);
    const queuesOf = router(bindings);
    const routes = route(bindings, messages, queuesOf);
    if (routes.length > 1) {
      const routed = messages.filter(({ topic = '' }) => queuesOf(topic).length > 0);
      const id = await this.store(exchange, routed, { delay: RELAY_AFTER_MS });
      await this.deliver(exchange, routes, id);
      this.inBackground(this.producer.cancelDelayed(RELAY_QUEUE, id));
    } else await this.deliver(exchange, routes);

    if (performance.now() - (this.sweptAt.get(exchange) ?? -Infinity) > SWEEP_EVERY_MS) {
      this.sweptAt.set(exchange, performance.now());
      this.inBackground(this.subscriptions.sweep(exchange, bindings));
    }
    return queuesOf;
  }

  private async store(exchange: string, messages: Outgoing[], options: RecordOptions): Promise<string> {
    const elements = messages.map(({ element }) => Buffer.from(element));
    const headers = { exchange, lengths: elements.map(({ length }) => length).join() };
    const message = encode(new QueueRecord(Buffer.concat(elements), { ...options, headers }), Infinity);
    await this.producer.push(RELAY_QUEUE, { messages: [message] });
    return message.id;
  }

  private async deliver(exchange: string, routes: Route[], batchId?: string): Promise<void> {
    const once = batchId && `${RELAY_QUEUE}:${batchId}`;
    await Promise.all(
      routes.map(async ({ binding, messages }) =>
        this.producer.pushTo(binding.queue, await this.subscriptions.shardsOf(binding), {
          messages,
          exchange,
          once,
        }),
      ),
    );
  }

  // A task that fails costs only time: the relay finds nothing left to do, and the next sweep tries again.
  private inBackground(work: Promise<unknown>): void {
    const task: Promise<unknown> = work
      .catch(() => undefined)
      .finally(() => this.backgroundTasks.delete(task));
    this.backgroundTasks.add(task);
  }
}

function relayId(exchange: string, id: string): string {
  return `${encodeURIComponent(exchange)}:${id}`;
}

function router(bindings: Binding[]): (topic: string) => string[] {
  const matchers = bindings.map(({ topics }) => topicMatcher(topics));
  const known = new Map<string, string[]>();
  return (topic) => {
    const queues =
      known.get(topic) ?? bindings.filter((_, index) => matchers[index](topic)).map(({ queue }) => queue);
    known.set(topic, queues);
    return queues;
  };
}

function route(bindings: Binding[], messages: Outgoing[], queuesOf: (topic: string) => string[]): Route[] {
  const routes = new Map(
    bindings.map((binding): [string, Route] => [binding.queue, { binding, messages: [] }]),
  );
  for (const message of messages) {
    for (const queue of queuesOf(message.topic ?? '')) routes.get(queue)?.messages.push(message);
  }
  return [...routes.values()].filter((each) => each.messages.length > 0);
}
