import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { PAYMENTS_QUEUE, PAYMENTS_SHARDS } from '#topology';
import { shardsOf } from '../../../libs/queue/src/redis/keys.js';
import type { TopologyName } from '../../support/redis-topologies.js';
import type { PrivateRedis } from '../../support/servers.js';
import { until } from '../../support/until.js';
import { quicken } from '../deployment/deployment.js';
import { type Fault, freeze, PATIENCE_MS, type Scene } from './fault.js';

const REPLICATED: TopologyName[] = ['sentinel', 'cluster'];
/** Less than the time in which a silent server is taken for dead. */
const LAG_MS = 400;

interface Group {
  primary: PrivateRedis;
  replicas: PrivateRedis[];
}

function someShard({ deployment, random }: Scene): string {
  return random.pick(shardsOf(PAYMENTS_QUEUE, deployment.redis.name === 'cluster' ? PAYMENTS_SHARDS : 1))
    .list;
}

/** Strikes a healthy primary that holds payments, or its replicas, and waits until all are in sync again. */
function onGroup(name: string, strike: (group: Group, scene: Scene) => Promise<string>): Fault {
  return {
    name,
    touches: ['redis'],
    on: REPLICATED,
    async strike(scene) {
      const { redis } = scene.deployment;
      await redis.untilHealthy();
      const primary = await redis.primaryOf(someShard(scene));
      const seen = await strike({ primary, replicas: await redis.replicasOf(primary) }, scene);
      await redis.untilHealthy();
      return seen;
    },
  };
}

/** A payment that is stored at once no longer needs Redis, so only a backlog shows what a failover loses. */
async function withBacklog(scene: Scene, work: () => Promise<string>) {
  await scene.deployment.setPaused(true);
  const seen = await work();
  await scene.deployment.setPaused(false);
  return seen;
}

/** A failover is over when a replica has been promoted and the other one follows it. */
async function untilFailedOver({ deployment: { redis } }: Scene, { replicas }: Group) {
  const successor = async () => {
    for (const replica of replicas) if ((await redis.replicasOf(replica)).length > 0) return replica;
    return undefined;
  };
  const { port } = await until(successor, { timeout: PATIENCE_MS, interval: 50, what: 'a failover' });
  return `the replica on port ${port} took over`;
}

async function expectIntakeAfterFailover(scene: Scene, group: Group) {
  const seen = await untilFailedOver(scene, group);
  await Promise.all([
    scene.time('intakeAfterFailoverMs', () => scene.untilAccepting()),
    scene.timeRoundTrip(),
  ]);
  return `${seen}, and intake went on without the old primary`;
}

function expectIntakeWithout(scene: Scene) {
  return Promise.all([scene.time('intakeWithoutStandbyMs', () => scene.untilAccepting()), scene.hold()]);
}

export const FAILOVER_FAULTS: Fault[] = [
  onGroup('failover-primary-killed', async (group, scene) => {
    await group.primary.kill();
    const seen = await expectIntakeAfterFailover(scene, group);
    await group.primary.restart();
    return seen;
  }),
  onGroup('failover-primary-frozen', async (group, scene) => {
    await freeze(group.primary);
    const seen = await expectIntakeAfterFailover(scene, group);
    group.primary.thaw();
    return seen;
  }),
  onGroup('failover-replicas-behind', (group, scene) =>
    withBacklog(scene, async () => {
      const { primary, replicas } = group;
      await Promise.all(replicas.map(freeze));
      assert.equal(await primary.command('CLIENT', 'KILL', 'TYPE', 'replica'), String(replicas.length));
      const accepted = scene.untilAccepting();
      await Promise.race([accepted, sleep(LAG_MS)]);
      await primary.kill();
      for (const replica of replicas) replica.thaw();
      const [seen] = await Promise.all([untilFailedOver(scene, group), accepted]);
      await primary.restart();
      return `${seen} without the last writes`;
    }),
  ),
  onGroup('failover-on-command', (group, scene) =>
    withBacklog(scene, async () => {
      const { sentinels } = scene.deployment.redis;
      if (sentinels.length > 0) await until(() => sentinels[0].command('SENTINEL', 'FAILOVER', 'main'));
      else await scene.random.pick(group.replicas).command('CLUSTER', 'FAILOVER');
      return `${await untilFailedOver(scene, group)} from a living primary`;
    }),
  ),
  onGroup('primary-restart', ({ primary }, scene) =>
    withBacklog(scene, async () => {
      await scene.untilAccepting();
      await primary.restart();
      await scene.untilAccepting();
      return 'the primary was killed and started again at once';
    }),
  ),
  onGroup('redis-kill-all', (_, scene) =>
    withBacklog(scene, async () => {
      const { servers } = scene.deployment.redis;
      await scene.untilAccepting();
      await Promise.all(servers.map((server) => server.kill()));
      await Promise.all(servers.map((server) => server.restart()));
      await scene.untilAccepting();
      return `all ${servers.length} servers came back from their AOFs`;
    }),
  ),
  onGroup('replica-kill', async ({ replicas }, scene) => {
    const replica = scene.random.pick(replicas);
    await replica.kill();
    await expectIntakeWithout(scene);
    await replica.restart();
    return 'intake went on while a replica was dead';
  }),
  onGroup('replica-freeze', async ({ replicas }, scene) => {
    const replica = scene.random.pick(replicas);
    await freeze(replica);
    await scene.untilAccepting();
    replica.thaw();
    return 'intake went on once the primary had dropped a stopped replica';
  }),
  {
    name: 'sentinel-kill',
    touches: ['redis'],
    on: ['sentinel'],
    async strike(scene) {
      const sentinel = scene.random.pick(scene.deployment.redis.sentinels);
      await sentinel.kill();
      await expectIntakeWithout(scene);
      await sentinel.restart();
      await quicken(sentinel);
      return 'intake went on while a Sentinel was dead';
    },
  },
  {
    name: 'cluster-reshard',
    touches: ['redis'],
    on: ['cluster'],
    async strike(scene) {
      const { redis } = scene.deployment;
      await redis.untilHealthy();
      const shard = someShard(scene);
      const [source, primaries] = [await redis.primaryOf(shard), await redis.primaries()];
      const target = scene.random.pick(primaries.filter((primary) => primary !== source));
      await redis.moveSlotOf(shard, target);
      assert.equal(await redis.primaryOf(shard), target);
      await scene.timeRoundTrip();
      return `${shard} moved from port ${source.port} to ${target.port}`;
    },
  },
];
