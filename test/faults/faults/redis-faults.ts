import assert from 'node:assert/strict';
import { PAYMENTS_QUEUE } from '#topology';
import type { PrivateRedis } from '../../support/servers.js';
import type { TcpProxy } from '../../support/tcp-proxy.js';
import { until } from '../../support/until.js';
import { MAX_MEMORY } from '../deployment/deployment.js';
import { type Fault, freeze, onTraffic, PATIENCE_MS } from './fault.js';

export async function readInfo(server: PrivateRedis, field: string): Promise<string | undefined> {
  return (await server.command('INFO', 'everything')).match(new RegExp(`^${field}:(.*?)\\r?$`, 'm'))?.[1];
}

function spoilLinks(name: string, spoil: (link: TcpProxy) => void, seen: string): Fault {
  return {
    name,
    touches: ['redis'],
    on: ['single'],
    async strike(scene) {
      const { replicas } = scene.deployment;
      const victims = scene.random.percent(50) ? replicas : [scene.random.pick(replicas)];
      const links = victims.map(({ redisLink }) => redisLink!);
      await onTraffic(links, /evalsha/i, spoil);
      await scene.hold();
      for (const link of links) link.heal();
      await scene.timeRoundTrip();
      return `${seen}, for ${victims.length > 1 ? 'all' : victims[0].name}`;
    },
  };
}

async function lowerLimit(server: PrivateRedis, shareInUse: number) {
  // The limit leaves out the buffers of the AOF and the replicas.
  const [used, exempt] = await Promise.all(
    ['used_memory', 'mem_not_counted_for_evict'].map((field) => readInfo(server, field)),
  );
  await server.command(
    'CONFIG',
    'SET',
    'maxmemory',
    Math.round((Number(used) - Number(exempt)) / shareInUse),
  );
}

/** With a backlog waiting, lowers the limit until `share` of it is in use. */
function fillMemory(name: string, share: number): Fault {
  return {
    name,
    touches: ['redis', 'mysql', 'gateways'],
    async strike(scene) {
      const { deployment, load } = scene;
      const stats = () => deployment.queues.inspector.stats(PAYMENTS_QUEUE);
      const primaries = await deployment.redis.primaries();
      await deployment.setPaused(true);
      await Promise.all([scene.hold(), scene.untilAccepting()]);
      const refusedBefore = load.history.answersWith(503);
      // Memory in use falls as buffers and markers go, so the limit follows it down until a client is refused.
      await until(
        async () => {
          await Promise.all(primaries.map((primary) => lowerLimit(primary, share)));
          return load.history.answersWith(503) > refusedBefore;
        },
        { timeout: PATIENCE_MS, interval: 200, what: 'a 503' },
      );
      // Redis 8 refuses more than writes at its limit, so the processors must also reconnect there.
      for (const primary of primaries) await primary.command('CLIENT', 'KILL', 'TYPE', 'pubsub');
      const { waiting, completed } = await stats();
      assert(waiting > 0, 'no backlog was waiting');
      await deployment.setPaused(false);
      await until(async () => (await stats()).completed >= completed + waiting, {
        timeout: PATIENCE_MS,
        interval: 100,
        what: 'the backlog to drain at the memory limit',
      });
      const refusals = load.history.answersWith(503) - refusedBefore;
      for (const primary of primaries) await primary.command('CONFIG', 'SET', 'maxmemory', MAX_MEMORY);
      return `${refusals} answers were 503, and ${waiting} waiting payments drained under the limit`;
    },
  };
}

export const REDIS_FAULTS: Fault[] = [
  {
    name: 'redis-kill',
    touches: ['redis'],
    on: ['single'],
    async strike(scene) {
      const [server] = scene.deployment.redis.servers;
      const before = await readInfo(server, 'run_id');
      await server.kill();
      await scene.hold();
      await server.restart();
      await scene.timeRoundTrip();
      assert.notEqual(await readInfo(server, 'run_id'), before);
      return 'Redis came back from its AOF';
    },
  },
  {
    name: 'redis-freeze',
    touches: ['redis'],
    on: ['single'],
    async strike(scene) {
      const [server] = scene.deployment.redis.servers;
      await freeze(server);
      await scene.hold();
      server.thaw();
      await scene.timeRoundTrip();
      return 'Redis was stopped';
    },
  },
  spoilLinks('redis-replies-dropped', (link) => link.dropReplies(), 'scripts ran and got no reply'),
  spoilLinks('redis-silent', (link) => link.silence(), 'the link fell silent after a script'),
  {
    name: 'redis-connections-cut',
    touches: ['redis'],
    async strike(scene) {
      const primary = scene.random.pick(await scene.deployment.redis.primaries());
      const cut = Number(
        await primary.command('CLIENT', 'KILL', 'TYPE', scene.random.pick(['normal', 'pubsub'])),
      );
      assert(cut > 0, 'it had no clients');
      await scene.timeRoundTrip();
      return `${cut} connections were cut`;
    },
  },
  {
    name: 'redis-script-flush',
    touches: ['redis'],
    async strike({ deployment }) {
      const primary = await deployment.redis.primaryOf(PAYMENTS_QUEUE);
      const misses = () => readInfo(primary, 'errorstat_NOSCRIPT');
      const before = await misses();
      await primary.command('SCRIPT', 'FLUSH');
      await until(async () => (await misses()) !== before, { timeout: PATIENCE_MS, what: 'a NOSCRIPT' });
      return 'clients got NOSCRIPT';
    },
  },
  fillMemory('redis-memory-near-limit', 0.97),
  fillMemory('redis-memory-over-limit', 1.25),
];
