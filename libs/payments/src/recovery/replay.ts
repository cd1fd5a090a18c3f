import { setTimeout as sleep } from 'node:timers/promises';
import { type Database, DependencyDownError, sqlValue } from '#platform';
import { isRefusal, linkSql, moveHeadSql, THIS_SERVER } from '../storage/commits/commit-head.js';
import { type CommitLink, holdsWebhooks } from '../storage/commits/commit-link.entity.js';
import { setBinaries } from '../storage/commits/connection-steps.js';
import type { KeptCommits, Loss } from '../storage/commits/kept-commits.js';

/** The copies of these are read together, and so are in memory together. */
const LINKS_PER_STEP = 50;
const BYTES_PER_STEP = 2 ** 20;
/** A change of a locked row is refused too, and the locks of a frozen process last for its lease. */
const PATIENCE_MS = 20_000;
const RETRY_MS = 50;

interface Copy {
  link: CommitLink;
  sql: string;
  binaries: Buffer[];
}

/** Is told of commits that cannot be put back: those after `position`, up to the commit `untilId`. */
export type GapListener = (cause: Loss['cause'], position: string, untilId: string) => Promise<void>;

/**
 * Runs the kept commits again, in their order and with their positions. Each first checks that the head is where
 * this replay left it. So if two processors replay at once, one of them fails with an error that `isRefusal` knows.
 */
export class Replay {
  count = 0;
  /** The position of the last link that was put back or given up. */
  private reached: string;
  /** Until a commit of payments is lost, each must fit. */
  private isPatient = true;

  constructor(
    private readonly database: Database,
    private readonly kept: KeptCommits,
    private readonly server: string,
    /** MySQL's head. */
    public position: string,
    private readonly onGap: GapListener,
  ) {
    this.reached = position;
  }

  /** `last` is the last confirmed commit, which the chain no longer has if all copies have aged. */
  async run(last: Pick<CommitLink, 'position' | 'id'>): Promise<void> {
    for (
      let links: CommitLink[];
      (links = await this.kept.linksAfter(this.reached, LINKS_PER_STEP)).length;
    ) {
      let [copies, bytes] = [[] as Copy[], 0];
      const found = await Promise.all(links.map(({ id }) => this.kept.copy(id)));
      for (const [place, link] of links.entries()) {
        const copy = found[place];
        // Each commit numbers its binaries from 0, so one that has any goes alone.
        const size = !copy || copy.binaries.length > 0 ? Infinity : copy.sql.length;
        const follows = link.previous === (copies.at(-1)?.link.position ?? this.reached);
        if (!follows || bytes + size > BYTES_PER_STEP) {
          await this.putBack(copies);
          [copies, bytes] = [[], 0];
        }
        if (!follows) await this.skipUntil(link.id, 'mysql_went_back');
        if (copy) copies.push({ link, ...copy });
        else await this.giveUp(link);
        bytes += size;
      }
      await this.putBack(copies);
    }
    if (Number(this.reached) >= Number(last.position)) return;
    await this.skipUntil(last.id, 'mysql_went_back');
  }

  /** After a gap, MySQL refuses a commit that builds on a lost one, as it refuses any change of a stale revision. */
  private async putBack(copies: Copy[], deadline = performance.now() + PATIENCE_MS): Promise<void> {
    if (copies.length === 0) return;
    try {
      await this.commit(copies);
    } catch (error) {
      if (error instanceof DependencyDownError || isRefusal(error)) throw error;
      if (copies.length > 1) for (const copy of copies) await this.putBack([copy]);
      else if (!this.isPatient || performance.now() > deadline) await this.giveUp(copies[0].link);
      else await sleep(RETRY_MS).then(() => this.putBack(copies, deadline));
      return;
    }
    this.position = this.reached = copies.at(-1)!.link.position;
    this.count += copies.length;
  }

  private async giveUp({ id, position }: CommitLink): Promise<void> {
    await this.skipUntil(id, holdsWebhooks(id) ? 'webhooks_lost' : 'mysql_went_back');
    this.reached = position;
  }

  private skipUntil(id: string, cause: Loss['cause']): Promise<void> {
    this.isPatient &&= cause === 'webhooks_lost';
    return this.onGap(cause, this.position, id);
  }

  private commit(copies: Copy[]): Promise<void> {
    const statements = copies.flatMap(({ link, sql }, place) => {
      const previous = place === 0 ? this.position : copies[place - 1].link.position;
      const isUnchanged = `commit_position = ${previous} AND ${THIS_SERVER} = ${sqlValue(this.server)}`;
      return [
        moveHeadSql(isUnchanged, link.position),
        ...linkSql(link.id, link.first_row ?? undefined),
        ...(link.first_row ? [`SET INSERT_ID = ${link.first_row}`] : []),
        ...(sql ? [sql] : []),
      ];
    });
    return this.database.run(
      async (manager) => {
        try {
          const freeBinaries = await setBinaries(manager, copies[0].binaries);
          await manager.query(['START TRANSACTION', ...statements, ...freeBinaries, 'COMMIT'].join('; '));
        } catch (error) {
          // A failed commit leaves its row number to the connection's next INSERT, and MySQL has no way to unset
          // that: it takes `SET INSERT_ID = 0` for the number 0. So the connection is not used again.
          await manager.query('ROLLBACK').catch(() => undefined);
          ((await manager.queryRunner!.connect()) as { destroy(): void }).destroy();
          throw error;
        }
      },
      { unchecked: true },
    );
  }
}
