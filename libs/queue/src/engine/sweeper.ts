import { clearTimeout, setTimeout } from 'node:timers';
import type { ParentLink } from '../redis/flow-children.js';
import type { Shard } from '../redis/keys.js';
import type { RedisLink } from '../redis/link.js';
import type { Registry } from '../redis/registry.js';
import { findUntidy, forgetNotices, sweep } from '../redis/sweep.js';
import type { Flows } from './flows.js';

const FIRST_AFTER_MS = 1000;
const EVERY_MS = 5000;
const HURRIED_AFTER_MS = 100;

/**
 * Looks after all the queues in Redis, since some have no consumer. It removes expired and canceled messages, such as
 * the requests of a sender that was killed, and tells flow parents of children that are dead or abandoned.
 */
export class Sweeper {
  private timer?: NodeJS.Timeout;
  private isSweeping = false;
  private isHurried = false;

  constructor(
    private readonly link: RedisLink,
    private readonly registry: Registry,
    private readonly flows: Flows,
  ) {
    this.schedule(FIRST_AFTER_MS);
  }

  /** Has the next sweep come soon, once Redis has been told what has just happened. */
  hurry(): void {
    if (this.isHurried || !this.timer) return;
    this.isHurried = true;
    if (!this.isSweeping) this.schedule(HURRIED_AFTER_MS);
  }

  close(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  // Whatever a sweep fails to do, the next one finds again.
  private schedule(milliseconds: number): void {
    const run = async (): Promise<void> => {
      [this.isSweeping, this.isHurried] = [true, false];
      if (this.link.status === 'connected') await this.sweepAll().catch(() => undefined);
      this.isSweeping = false;
      if (this.timer) this.schedule(this.isHurried ? HURRIED_AFTER_MS : EVERY_MS);
    };
    clearTimeout(this.timer);
    this.timer = setTimeout(() => void run(), milliseconds).unref();
  }

  private async sweepAll(): Promise<void> {
    const byOwner = new Map<string, Shard[]>();
    for (const shard of await this.registry.allShards()) {
      const owner = JSON.stringify(this.link.locator.ownerOf(shard.list));
      if (!byOwner.get(owner)?.push(shard)) byOwner.set(owner, [shard]);
    }
    await Promise.allSettled(
      [...byOwner.values()].map(async (shards) => {
        const untidy = await this.link.run(shards[0].list, (primary) => findUntidy(primary, shards));
        await Promise.allSettled(untidy.map((shard) => this.sweepShard(shard)));
      }),
    );
  }

  private async sweepShard(shard: Shard): Promise<void> {
    while (this.timer) {
      const [removed, notices] = await sweep(this.link, shard);
      const areTaken = await Promise.all(
        notices.map(([link, news]) => this.flows.send({ parent: JSON.parse(link) as ParentLink, news })),
      );
      const told = notices.filter((_, index) => areTaken[index]);
      if (told.length === 0 && removed === 0) return;
      await forgetNotices(this.link, shard, told);
      // A parent that has failed may have a parent of its own to tell.
      if (told.length > 0) this.hurry();
    }
  }
}
