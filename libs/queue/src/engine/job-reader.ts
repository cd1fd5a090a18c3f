import { type FoundJob, type JobOutcome, readJobs, readOutcomes } from '../redis/jobs.js';
import { type Shard, shardIndex } from '../redis/keys.js';
import type { RedisLink } from '../redis/link.js';
import type { Registry } from '../redis/registry.js';
import { Batcher } from './batcher.js';

type Ask<Found> = (shard: Shard, id: string) => Promise<Found>;

/** Finds jobs by their ids. The questions of one pass of the event loop share a call to Redis. */
export class JobReader {
  private readonly askJob: Ask<FoundJob | null>;
  private readonly askOutcome: Ask<JobOutcome | null>;

  constructor(
    link: RedisLink,
    private readonly registry: Registry,
  ) {
    // A job comes with its payload, which can be large.
    this.askJob = batched(20, (shard, ids) => readJobs(link, shard, ids));
    this.askOutcome = batched(1000, (shard, ids) => readOutcomes(link, shard, ids));
  }

  read(queue: string, id: string): Promise<FoundJob | null | undefined> {
    return this.findOnShards(queue, id, this.askJob);
  }

  outcome(queue: string, id: string): Promise<JobOutcome | null | undefined> {
    return this.findOnShards(queue, id, this.askOutcome);
  }

  /** An order key or a group may have sent the message to another shard than its id would. */
  async findOnShards<Found>(queue: string, id: string, ask: Ask<Found>): Promise<Found | undefined> {
    const text = String(id).toWellFormed();
    const shards = await this.registry.register(queue);
    const likely = shards[shardIndex(text, shards.length)];
    const found = await ask(likely, text);
    if (found) return found;
    const others = shards.filter((shard) => shard !== likely);
    return (await Promise.all(others.map((shard) => ask(shard, text)))).find(Boolean);
  }
}

function batched<Found>(
  maxItems: number,
  read: (shard: Shard, ids: string[]) => Promise<Found[]>,
): Ask<Found> {
  const batcher = new Batcher<[Shard, string], Found>(
    (items) =>
      read(
        items[0][0],
        items.map(([, id]) => id),
      ),
    { maxItems },
  );
  return (shard, id) => batcher.add([shard, id], shard.list);
}
