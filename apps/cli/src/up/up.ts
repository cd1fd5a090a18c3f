import { loadSettings, SettingError, Settings } from '#platform/settings';
import { migrateSchema } from '../commands/migrate.js';
import { isPortFree } from '../servers/free-port.js';
import { startMysql } from '../servers/mysql.js';
import { writeOwnerOnlyFile } from '../servers/owner-only.js';
import { startRedis } from '../servers/redis.js';
import { MYSQL, REDIS, requirePrograms } from '../servers/system-packages.js';
import { startSimulator } from '../simulator/simulator.js';
import { AppProcess } from './app-process.js';
import { banner } from './banner.js';
import { DataDir, type UpState } from './data-dir.js';
import { planUp, type UpPlan } from './plan.js';
import { Supervisor } from './supervisor.js';

const CLIENT_FILE = 'mysql/client.cnf';

export async function up({ install = false }: { install?: boolean }): Promise<void> {
  const settings = loadSettings();
  const plan = planUp(settings);
  const dataDir = new DataDir(settings);
  requirePrograms([...(plan.privateRedis ? [REDIS] : []), ...(plan.privateMysql ? [MYSQL] : [])], {
    install,
  });
  const state = await dataDir.open();
  if (!(await isPortFree(plan.port, plan.host))) {
    throw new SettingError('PORT', `${plan.port} is taken or not allowed; choose another, as in PORT=8081`);
  }
  await new Stack(settings, plan, dataDir, state).run();
}

/** Everything that one `up` runs. Each step adds the settings by which the later ones find it. */
class Stack {
  private readonly supervisor = new Supervisor();
  private readonly env: NodeJS.ProcessEnv;

  constructor(
    private readonly settings: Settings,
    private readonly plan: UpPlan,
    private readonly dataDir: DataDir,
    private readonly state: UpState,
  ) {
    const defaults = {
      SECRETS_KEY: state.secretsKey,
      WEBHOOK_SOURCE_DEFAULT: 'none',
      PRINT_PAYMENTS: 'true',
      LOG_LEVEL: 'warn',
    };
    this.env = { ...settings.env, HOST: plan.host };
    for (const [name, value] of Object.entries(defaults)) this.env[name] = settings.text(name) ?? value;
  }

  async run(): Promise<void> {
    const { plan, supervisor } = this;
    // npm passes on the Ctrl-C that the terminal has already sent, so a second signal means nothing more.
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => supervisor.requestStop());
    const steps = [
      () => plan.privateRedis && this.startRedis(),
      () => plan.privateMysql && this.startMysql(),
      () => migrateSchema(new Settings(this.env)),
      () => plan.simulated && this.startSimulator(),
      () => this.startApps(),
      () => this.announce(),
    ];
    try {
      for (const step of steps) if (!supervisor.stopRequested) await step();
    } catch (error) {
      supervisor.requestStop(error);
    }
    await supervisor.finish();
  }

  private async startRedis(): Promise<void> {
    const redis = await startRedis({
      dir: this.dataDir.file('redis'),
      port: await formerPortIfFree(this.state.redisUrl),
      password: this.state.redisPassword,
      maxMemory: this.settings.parse('REDIS_MAXMEMORY', memorySize),
    });
    this.supervisor.keep('Redis', redis);
    this.env.REDIS_URL = this.state.redisUrl = redis.url;
  }

  private async startMysql(): Promise<void> {
    const mysql = await startMysql({
      dir: this.dataDir.file('mysql'),
      port: await formerPortIfFree(this.state.databaseUrl),
      password: this.state.mysqlPassword,
    });
    this.supervisor.keep('MySQL', mysql);
    this.env.DATABASE_URL = this.state.databaseUrl = mysql.url;
    const client = [
      '[client]',
      'host=127.0.0.1',
      `port=${mysql.port}`,
      'user=paybelt',
      `password=${mysql.password}`,
    ];
    const shell = ['[mysql]', 'database=web_payments', 'default-character-set=utf8mb4', 'binary-as-hex', ''];
    await writeOwnerOnlyFile(this.dataDir.file(CLIENT_FILE), [...client, ...shell].join('\n'));
  }

  private async startSimulator(): Promise<void> {
    const secret = this.state.simulatorSecret;
    const simulator = await startSimulator({
      stateFile: this.dataDir.file('simulator.jsonl'),
      webhook: { url: `${this.plan.url}/webhooks/simulator`, secret },
    });
    this.supervisor.onStop(() => simulator.close());
    Object.assign(this.env, simulator.env, { WEBHOOK_SOURCE_SIMULATOR: `stripe:${secret}` });
  }

  private async startApps(): Promise<void> {
    const { keyless, metricsPort } = this.plan;
    const apps = {
      'The processor': new AppProcess(['processor'], {
        ...this.env,
        METRICS_PORT: `${metricsPort ? metricsPort + 1 : ''}`,
      }),
      'The gateway': new AppProcess(['gateway', keyless ? 'keyless' : 'keyed'], this.env),
    };
    for (const app of Object.values(apps)) this.supervisor.onStop(() => app.stop());
    await Promise.all(Object.values(apps).map((app) => app.start()));
    for (const [name, app] of Object.entries(apps)) this.supervisor.keep(name, app);
  }

  private async announce(): Promise<void> {
    const { plan, dataDir, state } = this;
    await dataDir.writeState({ ...state, gatewayUrl: plan.url });
    this.supervisor.onStop(() => dataDir.writeState({ ...state, gatewayUrl: undefined }));
    const clientFile = plan.privateMysql ? dataDir.file(CLIENT_FILE) : undefined;
    console.log(banner({ ...plan, dataDir: dataDir.path, clientFile }));
  }
}

/** Keeps a server's URL the same from one start to the next, for the tools that a user points at it. */
async function formerPortIfFree(formerUrl: string | undefined): Promise<number | undefined> {
  const port = formerUrl && Number(new URL(formerUrl).port);
  return port && (await isPortFree(port)) ? port : undefined;
}

function memorySize(text: string): string {
  if (!/^[1-9]\d*[kmg]b?$/i.test(text)) throw new Error('must be a size such as 512mb or 2gb');
  return text;
}
