import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { Clock, Database, DependencyDownError } from '#platform';
import type { ConfirmedReads } from '../../events/confirmed-reads.js';
import {
  type Head,
  inStepSql,
  isBehind,
  isInStep,
  isOldPrimary,
  isRefusal,
  linksAfterSql,
  linkSql,
  moveHeadSql,
  nextPositionSql,
  readCommitHead,
  readLinksAfter,
} from './commit-head.js';
import { type CommitLink, newCommitId } from './commit-link.entity.js';
import { recordWrites, sendAll, setBinaries } from './connection-steps.js';
import { KeptCommits, type KeptState } from './kept-commits.js';

const MOST_TRIES = 5;
const WAIT_FOR_HEALER_MS = 200;
/** Reading from MySQL has to go on while Redis is down. */
const WAIT_FOR_REDIS_MS = 500;

export const BEHIND = 'MySQL is unavailable: it has lost commits, which a processor has to put back first';
export const OLD_PRIMARY =
  'MySQL is unavailable: this server is a former primary, and another has taken writes since. ' +
  'Connect to that one, or run "paybelt discard-commits" to go back to this one';

/**
 * One transaction. Its SQL is run again if MySQL loses it, and must then give the same rows: it may not read a
 * clock, or depend on rows that were written outside commits.
 */
export interface Commit {
  /** Runs first. It may read, and its writes are recorded. It is repeated if the transaction is undone. */
  work?: (manager: EntityManager) => Promise<unknown>;
  statements?: string[];
  /** How many consecutive positions `last` needs. */
  positions?: number;
  /** These run while the head is locked, and so in the order of commits. They can use `LAST_POSITION`. */
  last?: string[];
  /** The statements name these as `@binary0`, `@binary1` and so on. */
  binaries?: Buffer[];
  /** SQL for the number that the commit's first AUTO_INCREMENT row got. */
  firstRow?: string;
  /** Copies of received webhooks are the first to give way when Redis is short of memory. */
  isWebhooks?: boolean;
  /** The transaction is sent only after this, while its copy is saved at once. */
  after?: Promise<unknown>;
  /** A hint that MySQL has committed, before Redis has confirmed it. */
  onCommitted?: () => void;
}

class OutOfStep extends Error {}

/**
 * Writes the facts that must outlive a failover of MySQL. A commit saves its SQL in Redis, checks in its transaction
 * that MySQL has every commit that Redis knows of, and counts as done only once Redis has its position.
 */
@Injectable()
export class Commits implements ConfirmedReads {
  /** As of the last time that the two stores were seen to be in step. */
  private known: Pick<KeptState, 'epoch' | 'position' | 'sequenceFloor'> = { epoch: 0, sequenceFloor: 0 };
  /** Resolves once this process's latest commit has been confirmed, or that has failed. */
  private lastConfirmation: Promise<unknown> = Promise.resolve();
  /** A gateway has none, and waits for a processor's. */
  private healer?: () => Promise<void>;

  constructor(
    private readonly database: Database,
    private readonly kept: KeptCommits,
    private readonly clock: Clock,
  ) {
    database.checkConnections((manager) => this.refuseIfBehind(manager));
  }

  /** A payment's next revision lies above this, so that it is not one that a lost event had. */
  get sequenceFloor(): number {
    return this.known.sequenceFloor;
  }

  /** The position of the last commit that this process knows Redis to have had. */
  get lastConfirmed(): string {
    return this.known.position ?? '0';
  }

  healWith(healer: () => Promise<void>): void {
    this.healer = healer;
  }

  /** After a DependencyDownError it may or may not have been committed. After any other error it was not. */
  async commit(commit: Commit): Promise<void> {
    const { sequenceFloor } = this.known;
    if (this.kept.signingKey === undefined) await this.sync();
    await this.untilInStep(() => this.tryToCommit(commit, sequenceFloor));
  }

  /** For cold paths: `work` uses TypeORM as usual. */
  async transaction<Result>(work: (manager: EntityManager) => Promise<Result>): Promise<Result> {
    let result!: Result;
    await this.commit({ work: async (manager) => (result = await work(manager)) });
    return result;
  }

  /**
   * For a read that decides something with no commit, such as that a payment is stored already or is missing.
   * What `read` saw was complete, and is kept. It is repeated if MySQL was healed meanwhile.
   */
  async read<Result>(read: () => Promise<Result>): Promise<Result> {
    for (;;) {
      const { epoch } = this.known;
      const result = read();
      await result.catch((error: unknown) => {
        if (error instanceof DependencyDownError) throw error;
      });
      await this.sync();
      if (this.known.epoch === epoch) return result;
    }
  }

  /** Resolves once the two stores have the same commits, to what Redis knew just before. */
  sync(): Promise<KeptState> {
    return this.untilInStep(async () => {
      const state = await this.kept.state();
      const read = async (manager: EntityManager): Promise<CommitLink[]> => {
        const head = await this.readHead(manager);
        if (!isInStep(head, state) || this.needsHealer(state)) throw new OutOfStep();
        const { position = '0' } = state;
        return head.position === position ? [] : readLinksAfter(manager, position);
      };
      const links = await this.database.run(read, { unchecked: true });
      if (links.length > 0 && !(await this.kept.confirm(state.epoch, links))) throw new OutOfStep();
      this.known = state;
      return state;
    });
  }

  /** Also takes the signing key, which a restore from before the schema had one changes. */
  async readHead(manager: EntityManager): Promise<Head> {
    const head = await readCommitHead(manager);
    this.kept.signingKey = head.signingKey;
    return head;
  }

  /**
   * A commit can be read from MySQL a moment before Redis has confirmed it, and a failover in that moment would give
   * its events' ids to other facts. So a page of events is shown only once its last position is confirmed.
   */
  async readConfirmed<Page extends { cursor: string }>(
    after: string,
    read: () => Promise<Page>,
  ): Promise<Page> {
    const { epoch } = this.known;
    const page = await read();
    const confirms = (state: Commits['known']): boolean =>
      state.epoch === epoch && Number(page.cursor) <= Number(state.position ?? 0);
    // A healing goes on above the last confirmed position, so an outdated `known` confirms nothing of a new history.
    if (page.cursor === after || confirms(this.known)) return page;
    const state = await unlessRedisIsDown(
      this.lastConfirmation.then(() => (confirms(this.known) ? this.known : this.kept.state())),
    );
    if (!state || confirms(state)) return page;
    // Until a processor has found an empty Redis, nothing can be confirmed, and nothing is committed.
    if (state.position === undefined) return page;
    return (await this.sync()).epoch === epoch ? page : this.readConfirmed(after, read);
  }

  private async untilInStep<Result>(attempt: () => Promise<Result>): Promise<Result> {
    for (let tries = 1; tries <= MOST_TRIES; tries++) {
      try {
        return await attempt();
      } catch (error) {
        if (!(error instanceof OutOfStep) && !isRefusal(error)) throw error;
      }
      await (this.healer?.() ?? sleep(WAIT_FOR_HEALER_MS));
    }
    throw new DependencyDownError(BEHIND);
  }

  /** The first healing has nothing to put back, and makes the epoch 1. A gateway need not wait for that one. */
  private needsHealer({ epoch, healing }: KeptState): boolean {
    return healing !== undefined || (epoch === 0 && this.healer !== undefined);
  }

  private async tryToCommit(commit: Commit, sequenceFloor: number): Promise<void> {
    const { work, statements = [], last = [], binaries = [], positions = 1 } = commit;
    const id = newCommitId(this.clock.now(), commit.isWebhooks ?? false);
    let state!: KeptState;

    const saveCopy = async (writes: string[]): Promise<void> => {
      state = await this.kept.save(id, [...writes, ...statements, ...last].join('; '), binaries);
      if (this.needsHealer(state)) throw new OutOfStep();
      // Only processors number events.
      if (state.sequenceFloor === sequenceFloor || !this.healer) return;
      await this.sync();
      throw new DependencyDownError('The change was decided before a loss of commits was known');
    };
    const mayBeSent = (async () => {
      if (!work) await saveCopy([]);
      await commit.after;
    })();
    mayBeSent.catch(() => undefined);
    const send = async (manager: EntityManager): Promise<CommitLink[]> => {
      if (work) {
        const writes: string[] = [];
        await manager.queryRunner!.startTransaction();
        await recordWrites(manager, writes, work);
        await saveCopy(writes);
      }
      const freeBinaries = await setBinaries(manager, binaries);
      await mayBeSent;
      const results = await sendAll(manager, [
        ...(work ? [] : ['START TRANSACTION']),
        ...statements,
        moveHeadSql(inStepSql(state), nextPositionSql(Math.max(1, positions))),
        ...linkSql(id, commit.firstRow),
        ...last,
        ...freeBinaries,
        linksAfterSql(state.position ?? '0'),
        'COMMIT',
      ]);
      return results.at(-2) as CommitLink[];
    };

    let links: CommitLink[] | undefined;
    let wasSent = false;
    try {
      // Binaries take long to reach each store, so they go to both at once. Other commits wait without a connection.
      if (binaries.length === 0) await mayBeSent;
      wasSent = true;
      links = await this.database.run(send);
    } catch (error) {
      const mayBeCommitted = wasSent && error instanceof DependencyDownError;
      if (!mayBeCommitted) await this.kept.drop(id).catch(() => undefined);
      throw error;
    }
    commit.onCommitted?.();
    const confirmation = this.confirm(state, links);
    this.lastConfirmation = confirmation.catch(() => undefined);
    await confirmation;
  }

  private async confirm(state: KeptState, links: CommitLink[]): Promise<void> {
    if (!(await this.kept.confirm(state.epoch, links))) throw new DependencyDownError(BEHIND);
    this.known = { ...state, position: links.at(-1)!.position };
  }

  /** A failover ends the connections, so this keeps old states from being shown or acted on until MySQL is healed. */
  private async refuseIfBehind(manager: EntityManager): Promise<void> {
    const state = await unlessRedisIsDown(this.kept.state());
    if (!state) return;
    const head = await this.readHead(manager);
    if (isOldPrimary(head, state)) throw new DependencyDownError(OLD_PRIMARY);
    if (isBehind(head, state)) throw new DependencyDownError(BEHIND);
    this.known = { ...this.known, sequenceFloor: Math.max(this.sequenceFloor, state.sequenceFloor) };
  }
}

function unlessRedisIsDown<State>(state: Promise<State>): Promise<State | undefined> {
  return Promise.race([state.catch(() => undefined), sleep(WAIT_FOR_REDIS_MS, undefined, { ref: false })]);
}
