import slotOf from 'cluster-key-slot';
import { QueueUnavailableError, RedisRefusedError } from '../errors.js';
import { type Endpoint, nameOf, type RedisAddress } from './address.js';
import { Connection, RedisReplyError } from './connection.js';
import { SLOT_COUNT } from './keys.js';
import { type Locator, mostInformative, type PrimaryStatus } from './locator.js';

type SlotRange = [first: number, last: number, ...nodes: [host: string | null, port: number][]];

/**
 * Which primary of a Cluster owns each key. ioredis's own Cluster client is not used, as it resends
 * commands and does not keep a write and its WAIT on one connection.
 */
export class SlotMap implements Locator {
  private owners: (Endpoint | undefined)[] = [];
  private members: Endpoint[] = [];
  private refreshing?: Promise<void>;

  constructor(
    private readonly address: RedisAddress,
    private readonly timeout: number,
  ) {}

  ownerOf(key: string): Endpoint | undefined {
    return this.owners[slotOf(key)];
  }

  primaries(): Endpoint[] {
    return [...new Map(this.owners.flatMap((owner) => (owner ? [[nameOf(owner), owner]] : []))).values()];
  }

  refresh(): Promise<void> {
    this.refreshing ??= this.askMembers().finally(() => (this.refreshing = undefined));
    return this.refreshing;
  }

  async statusOf(_: Endpoint, connection: Connection): Promise<PrimaryStatus> {
    const lines = (await connection.send<string>('cluster', ['nodes'])).trim().split('\n');
    const nodes = lines.map((line) => {
      const [id, , flags, primaryId, , , , , ...slots] = line.trim().split(' ');
      return { id, flags, primaryId, hasSlots: slots.length > 0 };
    });
    const self = nodes.find(({ flags }) => flags.includes('myself'))!;
    // A primary that was replaced while it was down has no slots, and comes back as a replica.
    const replicas = nodes.filter(
      ({ flags, primaryId, hasSlots }) => primaryId === self.id || (/master,fail/.test(flags) && !hasSlots),
    );
    return { isPrimary: self.flags.includes('master'), knownReplicas: replicas.length };
  }

  // Three at a time and at random, so that neither a frozen member nor a stale one is waited for twice.
  private async askMembers(): Promise<void> {
    const known = [...this.address.endpoints, ...this.members];
    const start = Math.floor(Math.random() * known.length);
    const asked = this.members.length > 0 ? [...known.slice(start), ...known].slice(0, 3) : known;
    try {
      const [asker, ranges] = await Promise.any(asked.map((endpoint) => this.ask(endpoint)));
      const members = new Map<string, Endpoint>();
      this.owners = new Array<Endpoint | undefined>(SLOT_COUNT);
      for (const [first, last, ...nodes] of ranges) {
        const endpoints = nodes.map(([host, port]) => ({ host: host || asker.host, port }));
        this.owners.fill(endpoints[0], first, last + 1);
        for (const endpoint of endpoints) members.set(nameOf(endpoint), endpoint);
      }
      this.members = [...members.values()];
    } catch (error) {
      throw mostInformative((error as AggregateError).errors as Error[]);
    }
  }

  private async ask(endpoint: Endpoint): Promise<[Endpoint, SlotRange[]]> {
    const connection = await Connection.open(this.address, endpoint, this.timeout);
    try {
      return [endpoint, await connection.send<SlotRange[]>('cluster', ['slots'])];
    } catch (error) {
      if (!(error instanceof RedisReplyError)) throw error;
      const Failure = error.code === 'LOADING' ? QueueUnavailableError : RedisRefusedError;
      throw new Failure(`Redis at ${nameOf(endpoint)} gives no Cluster layout: ${error.message}`);
    } finally {
      connection.close();
    }
  }
}
