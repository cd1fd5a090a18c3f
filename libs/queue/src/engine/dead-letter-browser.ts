import {
  type Cause,
  type DeadLetter,
  placeOf,
  readCauses,
  readDeadLetters,
  takeOutDeadLetters,
} from '../redis/dead-letters.js';
import type { Shard } from '../redis/keys.js';
import type { RedisLink } from '../redis/link.js';

const IDS_IN_ONE_CALL = 100;

/** With the `asOf` that came with a count, only the letters that were counted are chosen, and none that came since. */
export type DeadLetterChoice = { ids: string[] } | (({ cause: string } | { all: true }) & { asOf?: string });

export interface CauseSummary {
  /** The hundred largest of each shard, largest first. */
  causes: Cause[];
  /** On a sharded queue with more causes than are listed, this is a lower bound. */
  totalCauses: number;
  dead: number;
  asOf: string;
}

/** The time of each shard's newest letter. */
export function formatAsOf(newest: number[]): string {
  return newest.join('.');
}

/** Reads and takes out the dead letters of one queue, across its shards. */
export class DeadLetterBrowser {
  constructor(
    private readonly link: RedisLink,
    private readonly shards: Shard[],
  ) {}

  async summary(): Promise<CauseSummary> {
    const readings = await Promise.all(this.shards.map((shard) => readCauses(this.link, shard)));
    const merged = new Map<string, Cause>();
    for (const each of readings.flatMap(({ causes }) => causes)) {
      merged.set(each.cause, { ...each, count: each.count + (merged.get(each.cause)?.count ?? 0) });
    }
    return {
      causes: [...merged.values()].sort((a, b) => b.count - a.count),
      totalCauses: Math.max(merged.size, ...readings.map(({ totalCauses }) => totalCauses)),
      dead: readings.reduce((sum, { dead }) => sum + dead, 0),
      asOf: formatAsOf(readings.map(({ newest }) => newest)),
    };
  }

  async page(
    cause: string,
    cursor: string | undefined,
    limit: number,
  ): Promise<{ letters: DeadLetter[]; nextCursor: string | null }> {
    const before = cursor ? Buffer.from(cursor, 'base64url').toString() : undefined;
    const pages = this.shards.map((shard) =>
      readDeadLetters(this.link, shard, { cause, before, limit: limit + 1 }),
    );
    const found = (await Promise.all(pages)).flat().sort((a, b) => placeOf(b).compare(placeOf(a)));
    return {
      letters: found.slice(0, limit),
      nextCursor: found.length > limit ? placeOf(found[limit - 1]).toString('base64url') : null,
    };
  }

  async takeOut(
    choice: DeadLetterChoice,
    replay: boolean,
    onProgress?: (count: number) => void,
  ): Promise<number> {
    if (!('ids' in choice) && !('cause' in choice ? choice.cause : choice.all)) {
      throw new TypeError('Choose dead letters by { ids }, { cause } or { all: true }');
    }
    let total = 0;
    const count = (taken: number): number => {
      total += taken;
      if (taken > 0) onProgress?.(total);
      return taken;
    };
    if ('ids' in choice) {
      for (let first = 0; first < choice.ids.length; first += IDS_IN_ONE_CALL) {
        const ids = choice.ids.slice(first, first + IDS_IN_ONE_CALL).map((id) => id.toWellFormed());
        for (const shard of this.shards) count(await takeOutDeadLetters(this.link, shard, { ids }, replay));
      }
      return total;
    }
    // Without a bound, a letter that fails again at once would be replayed for ever.
    const bounds = this.parseAsOf(choice.asOf ?? (await this.summary()).asOf);
    const cause = 'cause' in choice ? choice.cause : '';
    await Promise.all(
      this.shards.map(async (shard, index) => {
        while (count(await takeOutDeadLetters(this.link, shard, { cause, upTo: bounds[index] }, replay)) > 0);
      }),
    );
    return total;
  }

  private parseAsOf(asOf: string): number[] {
    const times = String(asOf).split('.');
    if (times.length !== this.shards.length || !times.every((time) => /^\d{1,13}$/.test(time))) {
      throw new RangeError("asOf must be a value that came with this queue's stats or causes");
    }
    return times.map(Number);
  }
}
