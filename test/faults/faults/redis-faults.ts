import assert from 'node:assert/strict';
import { PAYMENTS_QUEUE } from '#topology';
import { KeptCommits } from '../../../libs/payments/src/storage/commits/kept-commits.js';
import type { PrivateRedis } from '../../support/servers.js';
import type { TcpProxy } from '../../support/tcp-proxy.js';
import { until } from '../../support/until.js';
import { MAX_MEMORY } from '../deployment/deployment.js';
import { type Fault, freeze, onTraffic, WAIT_LIMIT_MS } from './fault.js';

export async function readInfo(server: PrivateRedis, field: string): Promise<string | undefined> {
  return (await server.command('INFO', 'everything')).match(new RegExp(`^${field}:(.*?)\\r?$`, 'm'))?.[1];
}

function breakLinks(name: string, breakIt: (link: TcpProxy) => void, seen: string): Fault {
  return {
    name,
    touches: ['redis'],
    on: ['single'],
    async inject(context) {
      const { apps } = context.deployment;
      const victims = context.random.percent(50) ? apps : [context.random.pick(apps)];
      const links = victims.map(({ redisLink }) => redisLink!);
      await onTraffic(links, /evalsha/i, breakIt);
      await context.hold();
      for (const link of links) link.heal();
      await context.timeRoundTrip();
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
    async inject(context) {
      const { deployment, load } = context;
      const stats = () => deployment.queues.inspector.stats(PAYMENTS_QUEUE);
      const primaries = await deployment.redis.primaries();
      const kept = new KeptCommits(deployment.queues);
      const budget = await until(async () => (await kept.state()).budget, { timeout: WAIT_LIMIT_MS });
      await deployment.setPaused(true);
      await Promise.all([context.hold(), context.untilAccepting()]);
      const refusedBefore = load.history.answersWith(503);
      // Memory in use falls as buffers and markers go, so the limit follows it down until a client is refused.
      await until(
        async () => {
          await Promise.all(primaries.map((primary) => lowerLimit(primary, share)));
          return load.history.answersWith(503) > refusedBefore;
        },
        { timeout: WAIT_LIMIT_MS, interval: 200, what: 'a 503' },
      );
      // Redis 8 refuses more than writes at its limit, so the processors must also reconnect there.
      for (const primary of primaries) await primary.command('CLIENT', 'KILL', 'TYPE', 'pubsub');
      const { waiting, completed } = await stats();
      assert(waiting > 0, 'no backlog was waiting');
      await deployment.setPaused(false);
      await until(async () => (await stats()).completed >= completed + waiting, {
        timeout: WAIT_LIMIT_MS,
        interval: 100,
        what: 'the backlog to drain at the memory limit',
      });
      const refusals = load.history.answersWith(503) - refusedBefore;
      for (const primary of primaries) await primary.command('CONFIG', 'SET', 'maxmemory', MAX_MEMORY);
      // The copies of commits have given way, and a failover of MySQL that came next would need them.
      const hasRoom = async () => (await kept.state()).budget?.bytes === budget.bytes;
      await until(hasRoom, { timeout: WAIT_LIMIT_MS, what: 'room for the copies of commits' });
      return `${refusals} answers were 503, and ${waiting} waiting payments drained under the limit`;
    },
  };
}

export const REDIS_FAULTS: Fault[] = [
  {
    name: 'redis-kill',
    touches: ['redis'],
    on: ['single'],
    async inject(context) {
      const [server] = context.deployment.redis.servers;
      const before = await readInfo(server, 'run_id');
      await server.kill();
      await context.hold();
      await server.restart();
      await context.timeRoundTrip();
      assert.notEqual(await readInfo(server, 'run_id'), before);
      return 'Redis came back from its AOF';
    },
  },
  {
    name: 'redis-freeze',
    touches: ['redis'],
    on: ['single'],
    async inject(context) {
      const [server] = context.deployment.redis.servers;
      await freeze(server);
      await context.hold();
      server.thaw();
      await context.timeRoundTrip();
      return 'Redis was stopped';
    },
  },
  breakLinks('redis-replies-dropped', (link) => link.dropReplies(), 'scripts ran and got no reply'),
  breakLinks('redis-silent', (link) => link.silence(), 'the link fell silent after a script'),
  {
    name: 'redis-connections-cut',
    touches: ['redis'],
    async inject(context) {
      const primary = context.random.pick(await context.deployment.redis.primaries());
      const type = context.random.pick(['normal', 'pubsub']);
      // After an earlier fault the clients may not be back yet.
      const cut = await until(async () => Number(await primary.command('CLIENT', 'KILL', 'TYPE', type)), {
        timeout: WAIT_LIMIT_MS,
        what: `a ${type} client`,
      });
      await context.timeRoundTrip();
      return `${cut} connections were cut`;
    },
  },
  {
    name: 'redis-script-flush',
    touches: ['redis'],
    async inject({ deployment }) {
      const primary = await deployment.redis.primaryOf(PAYMENTS_QUEUE);
      const misses = () => readInfo(primary, 'errorstat_NOSCRIPT');
      const before = await misses();
      await primary.command('SCRIPT', 'FLUSH');
      await until(async () => (await misses()) !== before, { timeout: WAIT_LIMIT_MS, what: 'a NOSCRIPT' });
      return 'clients got NOSCRIPT';
    },
  },
  fillMemory('redis-memory-near-limit', 0.97),
  fillMemory('redis-memory-over-limit', 1.25),
];
