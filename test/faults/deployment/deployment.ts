import { randomBytes } from 'node:crypto';
import { RedisQueueClient } from '#queue';
import { PAYMENTS_QUEUE } from '#topology';
import {
  type PayPalSimulator,
  startPayPalSimulator,
} from '../../../apps/cli/src/simulator/paypal-simulator.js';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import { openDatabase, type TestDatabase } from '../../support/database.js';
import { Network } from '../../support/network.js';
import { runPaybelt } from '../../support/paybelt-process.js';
import { playPayers } from '../../support/paypal-payers.js';
import { type RedisTopology, startTopology, type TopologyName } from '../../support/redis-topologies.js';
import { withDurability } from '../../support/durability.js';
import { type PrivateMysql, type PrivateRedis } from '../../support/servers.js';
import { until } from '../../support/until.js';
import { WEBHOOK_SOURCE } from '../load/client.js';
import { App } from './app.js';
import { LogReader } from './log-reader.js';
import { MysqlPair } from './mysql-pair.js';
import { Subscribers } from './subscribers.js';

export const BREAKS = ['pop-first', 'no-wait', 'no-copies'] as const;
export const LEASE_MS = 2000;
export const MAX_MEMORY = '2gb';
const DOCUMENTED_FAILURE_DETECTION_MS = 2000;

export interface DeploymentPlan {
  topology: TopologyName;
  gateways: number;
  processors: number;
  /** A defect to build in on purpose. */
  break?: (typeof BREAKS)[number];
}

/** A whole installation on loopback: servers, gateways, processors, two providers and subscribers. */
export class Deployment {
  redis!: RedisTopology;
  readonly mysqlPair = new MysqlPair();
  /** This bypasses the proxies, as do `database` and `appDatabase`. */
  queues!: RedisQueueClient;
  stripe!: Simulator;
  paypal!: PayPalSimulator;
  logReader!: LogReader;
  readonly network = new Network();
  readonly subscribers = new Subscribers();
  readonly gateways: App[] = [];
  readonly processors: App[] = [];

  constructor(readonly plan: DeploymentPlan) {}

  get apps(): App[] {
    return [...this.gateways, ...this.processors];
  }

  get mysql(): PrivateMysql {
    return this.mysqlPair.primary;
  }

  get database(): TestDatabase {
    return openDatabase(this.mysql.url);
  }

  get appDatabase(): TestDatabase {
    return openDatabase(this.mysqlPair.address.href);
  }

  async start({ hasMysqlReplica }: { hasMysqlReplica: boolean }) {
    const { plan } = this;
    await settleAll([this.startRedis(), this.startMysql(hasMysqlReplica)]);
    this.stripe = await startSimulator({ laterMs: 500 });
    this.paypal = await startPayPalSimulator({ laterMs: 500 });
    playPayers(this.paypal);
    const secret = `whsec_${randomBytes(24).toString('base64')}`;
    const env = {
      ...this.stripe.env,
      ...this.paypal.env,
      REDIS_URL: withDurability(this.redis.url, plan.break === 'no-wait' ? 'disk' : 'full'),
      [`WEBHOOK_SOURCE_${WEBHOOK_SOURCE.name.toUpperCase()}`]: `${WEBHOOK_SOURCE.scheme}:${WEBHOOK_SOURCE.secret}`,
      WEBHOOK_SOURCE_STRIPE: `stripe:${secret}`,
      WEBHOOK_SOURCE_PAYPAL: `standard:${secret}`,
      SECRETS_KEY: randomBytes(32).toString('hex'),
      OUTBOUND_ALLOW_CIDRS: '127.0.0.1/32',
      // Shorter than the defaults, so that timeouts, re-checks and lost leases happen many times in a run.
      PROVIDER_TIMEOUT_MS: '500',
      STATUS_CHECK_DELAY_MS: '200',
      QUEUE_LEASE_MS: String(LEASE_MS),
    };
    const preloads = plan.break && plan.break !== 'no-wait' ? [plan.break] : [];
    const common = () => ({ env, mysql: this.mysqlPair.address, address: this.network.newAddress() });
    for (let i = 1; i <= plan.gateways; i++)
      this.gateways.push(new App({ ...common(), app: 'gateway', name: `gateway ${i}` }));
    for (let i = 1; i <= plan.processors; i++)
      this.processors.push(new App({ ...common(), app: 'processor', name: `processor ${i}`, preloads }));
    await settleAll(this.apps.map((app) => app.setUp()));

    const gatewayUrl = this.gateways[0].front!.url;
    this.stripe.sendEventsTo({ url: `${gatewayUrl}/webhooks/stripe`, secret });
    this.paypal.sendEventsTo({ url: `${gatewayUrl}/webhooks/paypal`, secret });
    await this.subscribers.start(this.redis.url, gatewayUrl);
    this.logReader = new LogReader(gatewayUrl);
    this.logReader.start();
  }

  /** Undoes whatever a fault that failed halfway has left. */
  async heal() {
    this.network.heal();
    const servers = [...this.mysqlPair.servers, ...this.redis.servers, ...this.redis.sentinels];
    await Promise.all(servers.map((server) => (server.running ? server.thaw() : server.restart())));
    await Promise.all(this.apps.map((app) => app.heal()));
    await this.database.query('SET GLOBAL read_only = OFF, general_log = OFF');
    for (const server of this.redis.servers) await server.command('CONFIG', 'SET', 'maxmemory', MAX_MEMORY);
    await this.redis.untilHealthy();
    await this.setPaused(false);
  }

  async setPaused(paused: boolean) {
    const change = () => this.queues.inspector[paused ? 'pause' : 'resume'](PAYMENTS_QUEUE);
    await until(() => change().then(() => true), { timeout: 30_000 });
  }

  async close() {
    await this.logReader?.stop();
    await Promise.all(this.apps.map((app) => app.close()));
    await Promise.all([
      this.subscribers.close(),
      this.stripe?.close(),
      this.paypal?.close(),
      this.queues?.close(),
    ]);
    await Promise.all([this.redis?.stop(), this.mysqlPair.stop(), this.network.close()]);
  }

  private async startRedis() {
    const { topology } = this.plan;
    this.redis = await startTopology(topology, {
      replicas: 2,
      maxMemory: MAX_MEMORY,
      failureDetectionMs: DOCUMENTED_FAILURE_DETECTION_MS,
      network: topology === 'single' ? undefined : this.network,
    });
    await Promise.all(this.redis.sentinels.map(shortenSentinelPeriods));
    await this.redis.untilHealthy();
    this.queues = new RedisQueueClient({ url: this.redis.url });
  }

  private async startMysql(hasReplica: boolean) {
    await this.mysqlPair.start({ hasReplica });
    const { code, stderr } = await runPaybelt(['migrate'], { DATABASE_URL: this.mysql.url });
    if (code !== 0) throw new Error(`The migration failed: ${stderr}`);
    await this.createAppAccount();
  }

  /** `read_only` does not bind an account that has all privileges. */
  private async createAppAccount() {
    const { password } = this.mysql;
    await this.database.query(`CREATE USER app@'127.0.0.1' IDENTIFIED BY ?`, [password]);
    await this.database.query(`GRANT SELECT, INSERT, UPDATE, DELETE ON web_payments.* TO app@'127.0.0.1'`);
  }
}

/** By default a Sentinel takes ten seconds to notice a returned server, and rests for thirty after a stall. */
export function shortenSentinelPeriods(sentinel: PrivateRedis) {
  return sentinel.command(
    'SENTINEL',
    'DEBUG',
    'INFO-PERIOD',
    500,
    'PUBLISH-PERIOD',
    250,
    'TILT-PERIOD',
    1000,
  );
}

/** Waits for all before it fails, so that nothing is still starting when the clean-up begins. */
async function settleAll(tasks: Promise<unknown>[]) {
  await Promise.allSettled(tasks);
  await Promise.all(tasks);
}
