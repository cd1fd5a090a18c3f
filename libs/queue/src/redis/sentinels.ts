import { QueueUnavailableError, RedisRefusedError } from '../errors.js';
import { type Endpoint, nameOf, type RedisAddress, type SentinelAccess } from './address.js';
import { Connection, RedisReplyError } from './connection.js';
import { type Locator, mostTelling } from './locator.js';

/** Every Sentinel is asked, so a frozen one may cost no more than this. */
const SENTINEL_TIMEOUT_MS = 500;

interface View {
  primary: Endpoint;
  epoch: number;
  /** A replica is being promoted, or is about to be, and the address does not show it yet. */
  promoting: boolean;
}

/** ioredis's own Sentinel client is not used, as it believes the first Sentinel and cannot see a failover begin. */
export class Sentinels implements Locator {
  private primary?: Endpoint;
  private refreshing?: Promise<void>;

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

  async vouchesFor(endpoint: Endpoint): Promise<boolean> {
    const views = await this.askAll();
    // Those that cannot be reached may be a majority, promoting a replica on the far side of a partition.
    if (views.length < this.address.endpoints.length / 2)
      throw new QueueUnavailableError('Most Sentinels do not answer, so the primary may have been replaced');
    return nameOf(views[0].primary) === nameOf(endpoint) && !views.some(({ promoting }) => promoting);
  }

  /** Newest first. */
  private async askAll(): Promise<View[]> {
    const outcomes = await Promise.allSettled(this.address.endpoints.map((endpoint) => this.ask(endpoint)));
    const views = outcomes.flatMap((outcome) => (outcome.status === 'fulfilled' ? [outcome.value] : []));
    if (views.length === 0)
      throw mostTelling(outcomes.map((outcome) => (outcome as PromiseRejectedResult).reason as Error));
    views.sort((a, b) => b.epoch - a.epoch);
    this.primary = views[0].primary;
    return views;
  }

  private async ask(endpoint: Endpoint): Promise<View> {
    const { name, username, password } = this.access;
    const connection = await Connection.open(
      { ...this.address, username, password, db: 0 },
      endpoint,
      SENTINEL_TIMEOUT_MS,
    );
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
        promoting: ![undefined, 'none', 'reconf_slaves', 'update_config'].includes(field('failover-state')),
      };
    } catch (error) {
      const Failure = error instanceof RedisReplyError ? RedisRefusedError : QueueUnavailableError;
      throw new Failure(
        `The Sentinel at ${nameOf(endpoint)} does not say where "${name}" is: ${(error as Error).message}`,
      );
    } finally {
      connection.close();
    }
  }
}
