import { QueueUnavailableError, RedisRefusedError } from '../errors.js';
import { type Endpoint, nameOf, type RedisAddress, type SentinelAccess } from './address.js';
import { Connection, RedisReplyError } from './connection.js';
import { type Locator, mostInformative, type PrimaryStatus } from './locator.js';

/** Every Sentinel is asked, so a frozen one may cost no more than this. */
const SENTINEL_TIMEOUT_MS = 500;

/** What one Sentinel says. */
interface View {
  primary: Endpoint;
  epoch: number;
  knownReplicas: number;
  /** A replica is being promoted, or is about to be, and the address does not show it yet. */
  promoting: boolean;
}

/** ioredis's own Sentinel client is not used, as it believes the first Sentinel and cannot see a failover begin. */
export class Sentinels implements Locator {
  private primary?: Endpoint;
  private refreshing?: Promise<void>;
  private readonly connections = new Map<Endpoint, Promise<Connection>>();
  private keepsProcessAlive = true;
  private closed = false;

  constructor(
    private readonly address: RedisAddress,
    private readonly access: SentinelAccess,
  ) {}

  ownerOf(): Endpoint | undefined {
    return this.primary;
  }

  primaries(): Endpoint[] {
    return this.primary ? [this.primary] : [];
  }

  refresh(): Promise<void> {
    this.refreshing ??= this.askAll()
      .then(() => undefined)
      .finally(() => (this.refreshing = undefined));
    return this.refreshing;
  }

  async statusOf(endpoint: Endpoint, _: Connection, quick: boolean): Promise<PrimaryStatus> {
    // Those that cannot be reached must be too few to elect a leader, which takes more than half of all.
    const needed = Math.ceil(this.address.endpoints.length / 2);
    if (quick) {
      const views = await this.collectViews(needed);
      const status = statusFrom(views, endpoint);
      if (views.length >= needed && status.isPrimary) return status;
    }
    const views = await this.askAll();
    if (views.length < needed) {
      throw new QueueUnavailableError('Most Sentinels do not answer, so the primary may have been replaced');
    }
    return statusFrom(views, endpoint);
  }

  unref(): void {
    this.keepsProcessAlive = false;
    this.forEachConnection((connection) => connection.unref());
  }

  close(): void {
    this.closed = true;
    this.forEachConnection((connection) => connection.close());
  }

  private forEachConnection(act: (connection: Connection) => void): void {
    for (const opening of this.connections.values()) opening.then(act, () => undefined);
  }

  private async askAll(): Promise<View[]> {
    const views = await this.collectViews(Infinity);
    this.primary = views[0].primary;
    return views;
  }

  /** Resolves, newest first, when `enough` Sentinels have answered or no more will. Rejects if none has. */
  private collectViews(enough: number): Promise<View[]> {
    const { endpoints } = this.address;
    const views: View[] = [];
    const failures: Error[] = [];
    return new Promise((resolve, reject) => {
      const settleIfDone = (): void => {
        if (views.length < enough && views.length + failures.length < endpoints.length) return;
        if (views.length === 0) reject(mostInformative(failures));
        else resolve(views.toSorted((a, b) => b.epoch - a.epoch));
      };
      for (const endpoint of endpoints) {
        void this.ask(endpoint)
          .then(
            (view) => views.push(view),
            (error: Error) => failures.push(error),
          )
          .then(settleIfDone);
      }
    });
  }

  private async ask(endpoint: Endpoint): Promise<View> {
    const { name } = this.access;
    const connection = await this.connect(endpoint);
    try {
      // In this order, so that a failover which moves on between the two is seen by one of them.
      const [fields, [host, port]] = await Promise.all([
        connection.send<string[]>('sentinel', ['master', name]),
        connection
          .send<string[] | null>('sentinel', ['get-master-addr-by-name', name])
          .then((reply) => reply ?? []),
      ]);
      const field = (wanted: string): string | undefined =>
        fields.includes(wanted) ? fields[fields.indexOf(wanted) + 1] : undefined;
      return {
        primary: { host, port: Number(port) },
        epoch: Number(field('config-epoch')),
        knownReplicas: Number(field('num-slaves')),
        promoting: ![undefined, 'none', 'reconf_slaves', 'update_config'].includes(field('failover-state')),
      };
    } catch (error) {
      const Failure = error instanceof RedisReplyError ? RedisRefusedError : QueueUnavailableError;
      throw new Failure(
        `The Sentinel at ${nameOf(endpoint)} does not say where "${name}" is: ${(error as Error).message}`,
      );
    }
  }

  /** Connections are kept, because the Sentinels are asked about every write while a replica is missing. */
  private connect(endpoint: Endpoint): Promise<Connection> {
    if (this.closed) throw new QueueUnavailableError('The connection to Redis has been closed');
    let opening = this.connections.get(endpoint);
    if (!opening) {
      const { username, password } = this.access;
      opening = Connection.open(
        { ...this.address, username, password, db: 0 },
        endpoint,
        SENTINEL_TIMEOUT_MS,
      );
      const forget = (): void => void this.connections.delete(endpoint);
      opening.then(({ redis }) => redis.once('end', forget), forget);
      this.connections.set(endpoint, opening);
      if (!this.keepsProcessAlive) this.unref();
    }
    return opening;
  }
}

function statusFrom(views: View[], endpoint: Endpoint): PrimaryStatus {
  return {
    isPrimary: nameOf(views[0].primary) === nameOf(endpoint) && !views.some(({ promoting }) => promoting),
    knownReplicas: Math.max(...views.map(({ knownReplicas }) => knownReplicas)),
  };
}
