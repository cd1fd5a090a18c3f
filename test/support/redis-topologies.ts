import { randomBytes } from 'node:crypto';
import slotOf from 'cluster-key-slot';
import { seesHealthyCluster, seesHealthyGroup } from './redis-health.js';
import { type Reachability, RedisLauncher } from './redis-launcher.js';
import type { PrivateRedis, TestRedisOptions } from './servers.js';
import { until } from './until.js';

export type TopologyName = 'single' | 'sentinel' | 'cluster';

export interface TopologyOptions extends Reachability {
  /** For each primary. */
  replicas?: number;
  maxMemory?: string;
  /** For every data server, as lines of redis.conf. */
  config?: string[];
  /** After how long a silent server is taken for dead. */
  failureDetectionMs?: number;
}

// A frozen replica counts as connected, and so holds up every emit, until this timeout drops it.
const QUICK_REPLICATION = ['repl-diskless-sync-delay 0', 'repl-ping-replica-period 1', 'repl-timeout 3'];

/** Real redis-server processes on loopback, arranged in one of the three ways that the transport runs on. */
export class RedisTopology {
  url = '';
  /** Primaries and replicas, whose roles change with failovers. */
  readonly servers: PrivateRedis[] = [];
  readonly sentinels: PrivateRedis[] = [];
  readonly password = randomBytes(16).toString('hex');
  private readonly launcher: RedisLauncher;
  private readonly failureDetectionMs: number;

  constructor(
    readonly name: TopologyName,
    private readonly options: TopologyOptions,
  ) {
    this.launcher = new RedisLauncher(this.password, options);
    this.failureDetectionMs = options.failureDetectionMs ?? 1000;
  }

  async start() {
    const { replicas = 1, tls } = this.options;
    const urlOf = (kind: string, servers: PrivateRedis[], path = '', query: string[] = []) => {
      const hosts = servers.map((server) => `127.0.0.1:${this.portOf(server)}`).join();
      const parameters = [...query, ...(tls ? [`ca=${tls.certificate}`] : [])].join('&');
      return `redis${tls ? 's' : ''}${kind}://:${this.password}@${hosts}${path}${parameters && '?'}${parameters}`;
    };
    if (this.name === 'single') this.url = urlOf('', [await this.addServer()]);
    else if (this.name === 'sentinel') {
      const primary = await this.addServer();
      for (let i = 0; i < replicas; i++)
        await this.addServer([`replicaof 127.0.0.1 ${this.portOf(primary)}`]);
      await this.untilReplicated(primary, replicas);
      for (let i = 0; i < 3; i++) this.sentinels.push(await this.startSentinel(primary));
      this.url = urlOf('+sentinel', this.sentinels, '/main', [`sentinelPassword=${this.password}`]);
    } else {
      const primaries = [await this.addServer(), await this.addServer(), await this.addServer()];
      for (const [i, primary] of primaries.entries()) {
        const [first, next] = [i, i + 1].map((part) => Math.floor((part * 16384) / 3));
        await primary.command('CLUSTER', 'SET-CONFIG-EPOCH', i + 1);
        await primary.command('CLUSTER', 'ADDSLOTSRANGE', first, next - 1);
      }
      await this.addReplicas(primaries);
      this.url = urlOf('+cluster', this.servers);
    }
    return this;
  }

  /** Resolves when every server is up, in sync and known to those who would fail over to it. */
  async untilHealthy(timeout = 60_000) {
    const { replicas = 1 } = this.options;
    await until(
      async () => {
        if (this.name === 'single') return this.servers[0].command('PING');
        const primaries = await this.primaries();
        if (primaries.length * (replicas + 1) !== this.servers.length) return false;
        for (const primary of primaries) await this.untilReplicated(primary, replicas, 0);
        const views =
          this.name === 'cluster'
            ? this.servers.map((server) => seesHealthyCluster(server, primaries.length * replicas))
            : this.sentinels.map((sentinel) =>
                seesHealthyGroup(sentinel, this.portOf(primaries[0]), replicas),
              );
        return (await Promise.all(views)).every(Boolean);
      },
      { timeout, interval: 100, what: `a healthy ${this.name}` },
    );
  }

  /** Those that answer and call themselves primaries. Not while one is frozen. */
  async primaries() {
    const roles = await Promise.all(this.servers.map((server) => server.command('ROLE').catch(() => '')));
    return this.servers.filter((_, index) => roles[index].startsWith('master'));
  }

  async primaryOf(key: string) {
    for (const primary of await this.primaries()) {
      if (await primary.command('EXISTS', key).catch(() => undefined)) return primary;
    }
    throw new Error(`No primary serves ${key}`);
  }

  async replicasOf(primary: PrivateRedis) {
    const info = await primary.command('INFO', 'replication');
    return this.servers.filter((server) => info.includes(`port=${this.portOf(server)},state=online`));
  }

  /** The address by which a network can cut the server off. */
  addressOf(server: PrivateRedis) {
    return this.launcher.addressOf(server);
  }

  /** Cluster only. The new primary has replicas and no slots. */
  async addPrimary() {
    const primary = await this.addServer();
    await this.addReplicas([primary]);
    return primary;
  }

  /** Cluster only: the steps of `redis-cli --cluster reshard`, for the slot of one key. */
  async moveSlotOf(key: string, target: PrivateRedis) {
    const [slot, source] = [slotOf(key), await this.primaryOf(key)];
    if (source === target) return;
    const [sourceId, targetId] = await Promise.all(
      [source, target].map((each) => each.command('CLUSTER', 'MYID')),
    );
    await target.command('CLUSTER', 'SETSLOT', slot, 'IMPORTING', sourceId);
    await source.command('CLUSTER', 'SETSLOT', slot, 'MIGRATING', targetId);
    for (let keys; (keys = await source.command('CLUSTER', 'GETKEYSINSLOT', slot, 3));) {
      const destination = ['127.0.0.1', target.port, '', 0, 20_000];
      await source.command('MIGRATE', ...destination, 'AUTH', this.password, 'KEYS', ...keys.split('\n'));
    }
    const others = (await this.primaries()).filter((each) => each !== target);
    for (const primary of [target, ...others])
      await primary.command('CLUSTER', 'SETSLOT', slot, 'NODE', targetId);
  }

  async stop() {
    await Promise.all([...this.sentinels, ...this.servers].map((server) => server.stop()));
  }

  private async addServer(lines: string[] = []) {
    const { maxMemory, config = [] } = this.options;
    const cluster = ['cluster-enabled yes', `cluster-node-timeout ${this.failureDetectionMs}`];
    // Without these, one lost primary stops the others, and a primary gives its replicas or its role away.
    const steady = [
      'cluster-require-full-coverage no',
      'cluster-allow-replica-migration no',
      'cluster-replica-validity-factor 0',
    ];
    const options: TestRedisOptions = {
      maxMemory,
      config: [
        ...QUICK_REPLICATION,
        ...(this.name === 'cluster' ? [...cluster, ...steady] : []),
        ...config,
        ...lines,
      ],
    };
    const server = await this.launcher.start(options);
    this.servers.push(server);
    return server;
  }

  private async addReplicas(primaries: PrivateRedis[]) {
    const { replicas = 1 } = this.options;
    const pairs: [PrivateRedis, PrivateRedis][] = [];
    for (const primary of primaries) {
      for (let i = 0; i < replicas; i++) pairs.push([primary, await this.addServer()]);
    }
    for (const [i, server] of this.servers.entries()) {
      await Promise.all(
        this.servers
          .slice(0, i)
          .map((other) => server.command('CLUSTER', 'MEET', '127.0.0.1', this.portOf(other))),
      );
    }
    for (const [primary, replica] of pairs) {
      const id = await primary.command('CLUSTER', 'MYID');
      await until(() => replica.command('CLUSTER', 'REPLICATE', id));
    }
    await this.untilHealthy();
  }

  private async startSentinel(primary: PrivateRedis) {
    const config = [
      `sentinel monitor main 127.0.0.1 ${this.portOf(primary)} 2`,
      `sentinel auth-pass main ${this.password}`,
      `sentinel down-after-milliseconds main ${this.failureDetectionMs}`,
      'sentinel failover-timeout main 3000',
    ];
    const sentinel = await this.launcher.start({ sentinel: true, config });
    // By default a Sentinel takes over 10 s to bring an old primary back as a replica, and rests for 30 s after a stall.
    await sentinel.command(
      'SENTINEL',
      'DEBUG',
      'INFO-PERIOD',
      1000,
      'PUBLISH-PERIOD',
      300,
      'TILT-PERIOD',
      1000,
    );
    return sentinel;
  }

  private portOf(server: PrivateRedis) {
    return this.launcher.portOf(server);
  }

  private async untilReplicated(primary: PrivateRedis, replicas: number, timeout = 30_000) {
    await until(async () => (await this.replicasOf(primary)).length === replicas, { timeout });
  }
}

export async function startTopology(name: TopologyName, options: TopologyOptions = {}) {
  const topology = new RedisTopology(name, options);
  try {
    return await topology.start();
  } catch (error) {
    await topology.stop();
    throw error;
  }
}
