import { setTimeout as sleep } from 'node:timers/promises';
import { QueueUnavailableError, RedisRefusedError } from '../errors.js';
import { type Endpoint, nameOf, type RedisAddress } from './address.js';
import type { Locator } from './locator.js';
import { Primary, type PrimaryEvents } from './primary.js';
import { Sentinels } from './sentinels.js';
import { SlotMap } from './slot-map.js';

export const RETRY_PAUSE_MS = 100;
const LOOK_FOR_SUCCESSOR_EVERY_MS = 250;

/** The connected primaries of one Redis URL. Each is opened when a key of its own is first needed. */
export class PrimaryPool {
  readonly locator: Locator;
  keepsProcessAlive = true;
  private readonly primaries = new Map<string, Primary>();
  private readonly openings = new Map<string, Promise<Primary>>();
  private closed = false;

  constructor(
    private readonly address: RedisAddress,
    private readonly timeout: number,
    private readonly events: PrimaryEvents & { opened(): void },
  ) {
    this.locator = locatorFor(address, timeout);
  }

  /** The key's primary, if it is connected now. */
  primaryOf(key: string): Primary | undefined {
    const endpoint = this.locator.ownerOf(key);
    return endpoint && this.primaries.get(nameOf(endpoint));
  }

  /** Tries once. After a failure it pauses and looks the primaries up again, so that a caller may loop. */
  async reach(key: string): Promise<Primary> {
    try {
      if (!this.locator.ownerOf(key)) await this.locator.refresh();
      const endpoint = this.locator.ownerOf(key);
      if (!endpoint) throw new QueueUnavailableError('No primary of the Cluster serves this queue');
      return this.primaries.get(nameOf(endpoint)) ?? (await this.openUnlessReplaced(key, endpoint));
    } catch (error) {
      if (error instanceof RedisRefusedError) throw error;
      await this.pause();
      await this.refreshQuietly();
      throw error;
    }
  }

  pause(): Promise<void> {
    return sleep(RETRY_PAUSE_MS, undefined, { ref: this.keepsProcessAlive });
  }

  unref(): void {
    this.keepsProcessAlive = false;
    this.locator.unref?.();
    for (const primary of this.primaries.values()) primary.unref();
  }

  close(): void {
    this.closed = true;
    for (const primary of this.primaries.values()) primary.close();
    this.locator.close?.();
  }

  private async refreshQuietly(): Promise<void> {
    if (!this.closed) await this.locator.refresh().catch(() => undefined);
  }

  /** A frozen primary accepts a connection and never answers, so its successor is looked for meanwhile. */
  private async openUnlessReplaced(key: string, endpoint: Endpoint): Promise<Primary> {
    const opening = this.open(endpoint);
    while (nameOf(this.locator.ownerOf(key) ?? endpoint) === nameOf(endpoint)) {
      const primary = await Promise.race([opening, sleep(LOOK_FOR_SUCCESSOR_EVERY_MS, null, { ref: false })]);
      if (primary) return primary;
      await Promise.race([opening, this.refreshQuietly()]);
    }
    throw new QueueUnavailableError('The primary has been replaced');
  }

  private open(endpoint: Endpoint): Promise<Primary> {
    const name = nameOf(endpoint);
    const opening =
      this.openings.get(name) ??
      Primary.open(this.address, endpoint, this.timeout, this.locator, {
        ...this.events,
        closed: () => {
          this.primaries.delete(name);
          // A frozen primary would cost the next call its whole timeout before anyone asked for its successor.
          void this.refreshQuietly();
          this.events.closed();
        },
      })
        .then((primary) => {
          this.primaries.set(name, primary);
          if (!this.keepsProcessAlive) primary.unref();
          if (this.closed) primary.close();
          else this.events.opened();
          return primary;
        })
        .finally(() => this.openings.delete(name));
    this.openings.set(name, opening);
    return opening;
  }
}

function locatorFor(address: RedisAddress, timeout: number): Locator {
  if (address.sentinel) return new Sentinels(address, address.sentinel);
  if (address.topology === 'cluster') return new SlotMap(address, timeout);
  const [server] = address.endpoints;
  return { ownerOf: () => server, primaries: () => [server], refresh: () => Promise.resolve() };
}
