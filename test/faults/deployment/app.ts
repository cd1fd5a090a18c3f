import { resolve } from 'node:path';
import { freePort } from '../../../apps/cli/src/servers/free-port.js';
import {
  type Env,
  type Exit,
  type PaybeltProcess,
  startGateway,
  startProcessor,
} from '../../support/paybelt-process.js';
import { startProxy, TcpProxy } from '../../support/tcp-proxy.js';

export interface AppPlan {
  app: 'gateway' | 'processor';
  name: string;
  /** The loopback address that it connects from. */
  address: string;
  env: Env & { REDIS_URL: string };
  /** Each new connection goes to the port that this has then. */
  mysql: URL;
  /** Files of this folder to load before the app. */
  preloads?: string[];
}

/** One gateway or processor through all its restarts, with a proxy on each of its links. */
export class App {
  readonly name: string;
  readonly address: string;
  /** The output of each process that ended unasked. */
  readonly crashes: string[] = [];
  process!: PaybeltProcess;
  mysqlLink!: TcpProxy;
  /** Absent under Sentinel and Cluster, whose servers tell clients their true addresses. */
  redisLink?: TcpProxy;
  /** Between the clients and a gateway. */
  front?: TcpProxy;
  private readonly env: Env;
  private ending?: PaybeltProcess;

  constructor(private readonly plan: AppPlan) {
    this.name = plan.name;
    this.address = plan.address;
    this.env = { ...plan.env, SOURCE_ADDRESS: plan.address };
  }

  get links(): TcpProxy[] {
    return [this.mysqlLink, this.redisLink, this.front].filter((link) => link !== undefined);
  }

  async setUp() {
    const { app, env } = this.plan;
    this.mysqlLink = await new TcpProxy(this.plan.mysql).listen();
    if (env.REDIS_URL.startsWith('redis:')) this.redisLink = await startProxy(env.REDIS_URL);
    this.env.DATABASE_URL = this.mysqlLink.url;
    this.env.REDIS_URL = this.redisLink?.url ?? env.REDIS_URL;
    if (app === 'gateway') {
      this.env.PORT = String(await freePort());
      this.front = await startProxy(`http://127.0.0.1:${this.env.PORT}`);
    }
    await this.start({ ready: true });
  }

  /** By default it waits only for a living process, since another fault may be keeping a server away. */
  async start({ ready = false } = {}) {
    const { app, preloads = [] } = this.plan;
    const nodeArgs = ['source-address', ...preloads].flatMap((name) => [
      '--import',
      resolve(`dist/test/faults/deployment/${name}.js`),
    ]);
    const process = await (app === 'gateway' ? startGateway : startProcessor)(this.env, { ready, nodeArgs });
    this.process = process;
    void process.exited.then(({ code, signal }) => {
      if (this.ending !== process)
        this.crashes.push(`${this.name} ended with ${signal ?? code}: ${process.output.slice(-1500)}`);
    });
  }

  end(signal: 'SIGKILL' | 'SIGTERM'): Promise<Exit> {
    this.ending = this.process;
    return signal === 'SIGKILL' ? this.process.kill() : this.process.stop();
  }

  async heal() {
    for (const link of this.links) link.heal();
    if (this.process.running) this.process.thaw();
    else await this.start();
  }

  async close() {
    if (this.process) await this.end('SIGKILL');
    await Promise.all(this.links.map((link) => link.close()));
  }
}
