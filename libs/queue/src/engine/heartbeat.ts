import { beat, confirmWrite, removeHeartbeat } from '../redis/heartbeats.js';
import type { Shard } from '../redis/keys.js';
import type { RedisLink } from '../redis/link.js';

/**
 * Shows others that this process runs, and shows this process whether Redis would confirm a claim. An idle consumer
 * claims nothing, so it would never notice by itself that its primary has no replica left to confirm one.
 */
export class Heartbeat {
  isConfirmed = true;

  constructor(
    private readonly link: RedisLink,
    private readonly consumer: string,
  ) {}

  async beat(shards: Shard[]): Promise<void> {
    const { link } = this;
    const oneForEachPrimary = new Map(shards.map((shard) => [link.primaryOf(shard.list), shard]));
    const outcomes = await Promise.allSettled([
      beat(link, this.consumer),
      ...(link.address.waitsForReplicas ? [...oneForEachPrimary.values()] : []).map((shard) =>
        confirmWrite(link, shard),
      ),
    ]);
    this.isConfirmed = outcomes.every(({ status }) => status === 'fulfilled');
  }

  /** Nothing waits for this, since an entry that stays behind is never read. */
  stop(): void {
    removeHeartbeat(this.link, this.consumer).catch(() => undefined);
  }
}
