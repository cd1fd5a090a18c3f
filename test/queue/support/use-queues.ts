import { Controller, type INestMicroservice, type ModuleMetadata } from '@nestjs/common';
import { Ctx, EventPattern, Payload } from '@nestjs/microservices';
import { Test } from '@nestjs/testing';
import {
  type ListenerOptions,
  type QueueContext,
  RedisQueueClient,
  type RedisQueueClientOptions,
  RedisQueueServer,
  type RedisQueueServerOptions,
} from '#queue';
import {
  type RedisTopology,
  startTopology,
  type TopologyName,
  type TopologyOptions,
} from '../../support/redis-topologies.js';
import { until } from '../../support/until.js';

export type Handler = (data: never, context: QueueContext) => unknown;

/** QUEUE_TOPOLOGY=sentinel or cluster runs the same tests there. */
export const TOPOLOGY = (process.env.QUEUE_TOPOLOGY ?? 'single') as TopologyName;

/**
 * A stall must not start a failover that no test asked for. A Cluster's members take up to half of this time to learn
 * of each other's roles, so theirs cannot be as long.
 */
export const FAILURE_DETECTION_MS = { single: 0, sentinel: 60_000, cluster: 3000 };

let queueCount = 0;

export function freshName(stem = 'queue') {
  return `${stem}-${++queueCount}`;
}

export function controllerOf(queue: string, handler: Handler, options: ListenerOptions = {}) {
  @Controller()
  class Listener {
    @EventPattern(queue, options)
    handle(@Payload() data: never, @Ctx() context: object) {
      return handler(data, context as QueueContext);
    }
  }
  return Listener;
}

/** A Redis for the file, which is emptied before each test, and clients and servers that are closed after it. */
export function useQueues(name: TopologyName = TOPOLOGY, topologyOptions?: TopologyOptions) {
  const closers: (() => Promise<unknown>)[] = [];
  const queues = {
    topology: undefined as unknown as RedisTopology,
    client: undefined as unknown as RedisQueueClient,

    connect(options: Partial<RedisQueueClientOptions> = {}) {
      const client = new RedisQueueClient({ url: queues.topology.url, ...options });
      closers.push(() => client.close());
      return client;
    },

    async boot(metadata: ModuleMetadata, options: Partial<RedisQueueServerOptions> = {}) {
      const server = new RedisQueueServer({ url: queues.topology.url, drainTimeout: 200, ...options });
      const module = await Test.createTestingModule(metadata).compile();
      const app: INestMicroservice = module.createNestMicroservice({ strategy: server, logger: false });
      closers.push(() => app.close());
      await app.listen();
      return { app, server };
    },

    listen(
      queue: string,
      handler: Handler,
      options?: ListenerOptions,
      serverOptions?: Partial<RedisQueueServerOptions>,
    ) {
      return queues.boot({ controllers: [controllerOf(queue, handler, options)] }, serverOptions);
    },

    /** Listens, and returns the growing list of payloads. */
    async collect<Data = unknown>(
      queue: string,
      options?: ListenerOptions,
      serverOptions?: Partial<RedisQueueServerOptions>,
    ) {
      const received: Data[] = [];
      await queues.listen(queue, (data: Data) => void received.push(data), options, serverOptions);
      return received;
    },

    idle(names: string | string[], includeDelayed = false) {
      return queues.client.inspector.untilIdle(names, { includeDelayed, timeout: 20_000 });
    },

    stats(queue: string) {
      return queues.client.inspector.stats(queue);
    },

    /** As text, which starts with the first holder's deadline. */
    async leasesOf(queue: string) {
      return String(await queues.client.command(queue, 'HVALS', `{${queue}}:holders`));
    },

    async untilLeaseIsRenewed(queue: string) {
      const first = await queues.leasesOf(queue);
      await until(async () => (await queues.leasesOf(queue)) > first);
    },

    async wipe() {
      const { servers } = queues.topology;
      const primaries = name === 'single' ? servers : await queues.topology.primaries();
      await Promise.all(primaries.map((primary) => primary.command('FLUSHALL', 'SYNC')));
    },

    async keysLike(text: string) {
      const primaries = await queues.topology.primaries();
      const found = await Promise.all(primaries.map((primary) => primary.command('KEYS', `*${text}*`)));
      return found
        .flatMap((lines) => lines.split('\n'))
        .filter(Boolean)
        .sort();
    },
  };

  beforeAll(async () => {
    const failureDetectionMs = FAILURE_DETECTION_MS[name];
    const config = ['repl-timeout 60', ...(topologyOptions?.config ?? [])];
    queues.topology = await startTopology(name, { failureDetectionMs, ...topologyOptions, config });
    // Sentinels go on learning of each other and of the replicas after they have started.
    if (name === 'sentinel') await queues.topology.untilHealthy();
  });
  beforeEach(async () => {
    await queues.wipe();
    queues.client = queues.connect();
  });
  afterEach(() => Promise.all(closers.splice(0).map((close) => close())));
  afterAll(() => queues.topology.stop());
  return queues;
}

export function range(length: number) {
  return Array.from({ length }, (_, index) => index);
}

export function ascending(numbers: number[]) {
  return numbers.toSorted((a, b) => a - b);
}

export { gate } from '../../support/gate.js';

export const QUICK_RETRIES = { backoff: { first: 1, max: 1 } };
