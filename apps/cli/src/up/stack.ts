import type { Environment, Settings } from '#platform/settings';
import { reservePort } from '../servers/free-port.js';
import { clientFileIn, startMysql } from '../servers/mysql.js';
import { startRedis } from '../servers/redis.js';
import { startPayPalSimulator } from '../simulator/paypal-simulator.js';
import { startSimulator } from '../simulator/simulator.js';
import { withProgress } from '../terminal/progress.js';
import { AppProcess } from './app-process.js';
import { banner } from './banner.js';
import type { DataDir, UpState } from './data-dir.js';
import type { UpPlan } from './plan.js';
import { withDefaults } from './shared-settings.js';
import { Supervisor } from './supervisor.js';

const EXIT_GRACE_MS = 1000;

/** Everything that one `up` runs. Each step adds the settings by which the later ones find it. */
export class Stack {
  private readonly supervisor = new Supervisor();
  private readonly added: Environment;

  constructor(
    private readonly settings: Settings,
    private readonly plan: UpPlan,
    private readonly dataDir: DataDir,
    private readonly state: UpState,
  ) {
    this.added = {
      HOST: plan.host,
      PORT: `${plan.port}`,
      SECRETS_KEY: state.secretsKey,
      WEBHOOK_SOURCE_DEFAULT: 'none',
      PRINT_PAYMENTS: 'true',
      LOG_LEVEL: 'warn',
    };
  }

  async run(): Promise<void> {
    const { plan, supervisor } = this;
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => this.onSignal());
    // It brings Nest and TypeORM, which can load while the servers start.
    const migration = import('../commands/migrate.js');
    const steps = [
      () =>
        plan.privateRedis &&
        withProgress(
          () => 'Starting Redis',
          () => this.startRedis(),
        ),
      () =>
        plan.privateMysql &&
        withProgress(
          () => 'Starting MySQL',
          () => this.startMysql(),
        ),
      // A migration can take minutes, or wait for room on the disk. The next start completes one that was cut short.
      async () =>
        Promise.race([(await migration).migrateSchema(this.appSettings), supervisor.untilStopRequested()]),
      () => plan.simulated && this.startSimulators(),
      () => this.startApps(),
      () => this.announce(),
    ];
    try {
      for (const step of steps) if (!supervisor.signal.aborted) await step();
    } catch (error) {
      supervisor.requestStop(error);
    }
    // Such a migration may still hold a connection to the user's own database.
    await supervisor.finish().finally(() => setTimeout(() => process.exit(), EXIT_GRACE_MS).unref());
  }

  /** npm passes on the Ctrl-C that the terminal has already sent, so a second signal means nothing more. */
  private onSignal(): void {
    if (!this.supervisor.signal.aborted) console.error('\nStopping. The data stays for the next start.');
    this.supervisor.requestStop();
  }

  private get appSettings(): Settings {
    return withDefaults(this.settings, this.added);
  }

  private async startRedis(): Promise<void> {
    const redis = await startRedis({
      dir: this.dataDir.file('redis'),
      port: await ifFree(this.state.redisPort),
      password: this.state.redisPassword,
      maxMemory: this.plan.redisMaxMemory,
      signal: this.supervisor.signal,
    });
    this.supervisor.keep('Redis', redis);
    this.state.redisPort = redis.port;
    this.added.REDIS_URL = redis.url;
  }

  private async startMysql(): Promise<void> {
    const mysql = await startMysql({
      dir: this.dataDir.file('mysql'),
      port: await ifFree(this.state.mysqlPort),
      password: this.state.mysqlPassword,
      signal: this.supervisor.signal,
    });
    this.supervisor.keep('MySQL', mysql);
    this.state.mysqlPort = mysql.port;
    this.added.DATABASE_URL = mysql.url;
  }

  private async startSimulators(): Promise<void> {
    const { dataDir, plan, settings, state } = this;
    const secret = state.simulatorSecret;
    const stripe = await startSimulator({
      port: await ifFree(state.stripePort),
      stateFile: dataDir.file('simulator.jsonl'),
      webhook: { url: `${plan.url}/webhooks/simulator`, secret },
    });
    this.supervisor.onStop(() => stripe.close());
    Object.assign(this.added, stripe.env, { WEBHOOK_SOURCE_SIMULATOR: `stripe:${secret}` });
    state.stripePort = stripe.port;

    // A provider of the user's own may have this name.
    if (await this.hasOwnProvider('paypal')) return;
    const paypal = await startPayPalSimulator({
      port: await ifFree(state.paypalPort),
      stateFile: dataDir.file('paypal-simulator.jsonl'),
    });
    this.supervisor.onStop(() => paypal.close());
    Object.assign(this.added, paypal.env);
    state.paypalPort = paypal.port;
    // A source of the user's own would refuse the simulator's signature.
    if (settings.text('WEBHOOK_SOURCE_PAYPAL')) return;
    paypal.sendEventsTo({ url: `${plan.url}/webhooks/paypal`, secret });
    this.added.WEBHOOK_SOURCE_PAYPAL = `standard:${secret}`;
  }

  private async hasOwnProvider(name: string): Promise<boolean> {
    if (!this.settings.text('PROVIDER_MODULES')) return false;
    const { loadProviders } = await import('#providers');
    return (await loadProviders(this.settings)).named(name) !== undefined;
  }

  private async startApps(): Promise<void> {
    const { keyless, metricsPort } = this.plan;
    const { env } = this.appSettings;
    const apps = {
      'The processor': new AppProcess(['processor'], {
        ...env,
        METRICS_PORT: `${metricsPort ? metricsPort + 1 : ''}`,
      }),
      'The gateway': new AppProcess(['gateway', keyless ? 'keyless' : 'keyed'], env),
    };
    for (const app of Object.values(apps)) this.supervisor.onStop(() => app.stop());
    await Promise.all(Object.values(apps).map((app) => app.start()));
    for (const [name, app] of Object.entries(apps)) this.supervisor.keep(name, app);
  }

  private async announce(): Promise<void> {
    const { plan, dataDir, state } = this;
    await dataDir.writeState({ ...state, running: this.added });
    // On a full disk the file keeps the old addresses, as it does after a kill. The next start rewrites it.
    this.supervisor.onStop(() => dataDir.writeState(state).catch(() => undefined));
    const clientFile = plan.privateMysql ? clientFileIn(dataDir.file('mysql')) : undefined;
    const { STRIPE_API_URL: stripe, PROVIDER_URL_PAYPAL: paypal } = this.added;
    console.log(banner({ ...plan, dataDir: dataDir.path, clientFile, simulators: { stripe, paypal } }));
  }
}

/** Keeps a server's URL the same from one start to the next, for the tools that a user points at it. */
async function ifFree(formerPort: number | undefined): Promise<number | undefined> {
  return formerPort && (await reservePort(formerPort)) ? formerPort : undefined;
}
