import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Logger } from '@nestjs/common';
import { type EntityManager, LessThanOrEqual } from 'typeorm';
import { Clock, Database, DependencyDownError, insertSql, sqlValue } from '#platform';
import { Providers } from '../providers/providers.js';
import {
  hasChangedServer,
  type Head,
  isInStep,
  isOldPrimary,
  isRefusal,
  linkSql,
  moveHeadSql,
  nextPositionSql,
  readLinksAfter,
  THIS_SERVER,
} from '../storage/commits/commit-head.js';
import { CommitLink, newCommitId, timeOfCommit } from '../storage/commits/commit-link.entity.js';
import { Commits, OLD_PRIMARY } from '../storage/commits/commits.js';
import { KeptCommits, type KeptState, type Loss } from '../storage/commits/kept-commits.js';
import { Erasures } from './erasures.js';
import { Replay } from './replay.js';
import { SuspectPeriod } from './suspect-period.entity.js';

/** A processor leaves the work to another that has overtaken it, until MySQL's head has stood still for this long. */
const GIVE_WAY_MS = 1000;
const LOOK_EVERY_MS = 100;
/** No payment gets this many revisions between two losses. */
const SEQUENCES_PER_LOSS = 10_000;
const SEQUENCE_CLOCK_START = Date.UTC(2026, 0);

/**
 * Brings MySQL in step with Redis:
 * 1. Raise the epoch in Redis. From then on no commit is confirmed, so the chain is final.
 * 2. Put back the kept commits that MySQL lacks, and note in Redis what cannot be put back.
 * 3. Raise the epoch in MySQL, in a commit that opens the suspect periods for that loss.
 * 4. Tell Redis that healing has ended, which lets commits through again.
 * Any processor can go on from any step.
 */
@Injectable()
export class Healer {
  private readonly logger = new Logger(Healer.name);
  private healing?: Promise<void>;

  constructor(
    private readonly database: Database,
    private readonly kept: KeptCommits,
    private readonly erasures: Erasures,
    private readonly providers: Providers,
    private readonly clock: Clock,
    private readonly commits: Commits,
  ) {
    commits.healWith(() => (this.healing ??= this.heal().finally(() => (this.healing = undefined))));
  }

  private async heal(): Promise<void> {
    let overtaken: { position: string; at: number } | undefined;
    for (;;) {
      const state = await this.kept.state();
      const head = await this.run((manager) => this.commits.readHead(manager));
      if (isOldPrimary(head, state)) throw new DependencyDownError(OLD_PRIMARY);
      if (head.epoch > 0 && isInStep(head, state)) return state.healing ? this.end(head, state) : undefined;

      if (state.healing !== head.thisServer || head.epoch >= state.epoch) {
        await this.kept.beginHealing(state, Math.max(state.epoch, head.epoch) + 1, head.thisServer);
        continue;
      }
      if (overtaken && overtaken.position !== head.position)
        overtaken = { position: head.position, at: performance.now() };
      if (overtaken && performance.now() - overtaken.at < GIVE_WAY_MS) {
        await sleep(LOOK_EVERY_MS);
        continue;
      }
      try {
        await this.raiseEpoch(head, await this.putBack(head, state), state.epoch);
      } catch (error) {
        if (!isRefusal(error)) throw error;
        overtaken = { position: head.position, at: performance.now() };
      }
    }
  }

  /** Resolves to the position that MySQL has afterwards. */
  private async putBack(head: Head, { epoch, position, lastId }: KeptState): Promise<string> {
    let areErasuresBack = false;
    const noteLoss = async (cause: Loss['cause'], after: string, untilId?: string): Promise<void> => {
      const to = untilId ? timeOfCommit(untilId) : Math.floor(this.clock.now());
      const from = Math.min(to, await this.timeAt(after));
      await this.kept.noteLoss(epoch, { cause, from, to });
      // Connections are refused while MySQL is behind, so this is done before its head moves past the loss.
      if (cause === 'mysql_went_back' && !areErasuresBack) await this.erasures.repeatAll(new Date(from));
      areErasuresBack ||= cause === 'mysql_went_back';
    };

    if (position === undefined) {
      if (head.epoch > 0) await noteLoss('redis_lost_data', head.position);
      return head.position;
    }
    const replay = new Replay(this.database, this.kept, head.thisServer, head.position, noteLoss);
    if (Number(head.position) > Number(position)) {
      // MySQL may be ahead by commits that nobody has confirmed. They must build on the last one that was.
      const builds = await this.run((manager) => manager.existsBy(CommitLink, { previous: position }));
      if (!builds) await noteLoss('mysql_went_back', position, lastId);
    } else await replay.run({ position, id: lastId! });
    if (replay.count > 0)
      this.logger.warn('MySQL had lost commits, which are back', { commits: replay.count });
    // A new server may lack later commits too, which a Redis that has gone back cannot show.
    if (hasChangedServer(head) && (await this.hasRedisGoneBack(head, position)))
      await noteLoss('mysql_went_back', replay.position);
    return replay.position;
  }

  /** Redis goes back when it promotes a replica that was missing. */
  private async hasRedisGoneBack(head: Head, position: string): Promise<boolean> {
    if (Number(this.commits.lastConfirmed) > Number(position)) return true;
    if (Number(head.position) <= Number(position)) return false;
    // A copy is saved before its transaction is sent, so Redis should have even that of an unconfirmed commit.
    const link = await this.run((manager) => manager.findOneBy(CommitLink, { position: head.position }));
    return !link || !(await this.kept.copy(link.id));
  }

  /** This commit is kept like any other, so a second failover cannot lose the suspect periods. */
  private async raiseEpoch(head: Head, position: string, epoch: number): Promise<void> {
    const state = await this.kept.state();
    if (state.epoch !== epoch || !state.healing) return;
    const { loss } = state;
    const statements = loss ? [insertSql(SuspectPeriod, this.periodsFor(loss, epoch))] : [];
    let floor = Math.max(head.sequenceFloor, state.sequenceFloor);
    if (loss && loss.cause !== 'webhooks_lost') {
      // Both stores may have forgotten an earlier floor, so the new one also follows the clock.
      floor = Math.max(
        floor + SEQUENCES_PER_LOSS,
        Math.floor((this.clock.now() - SEQUENCE_CLOCK_START) / 1000),
      );
    }
    const id = newCommitId(this.clock.now(), false);
    await this.kept.save(id, statements.join('; '));
    const isUnchanged = `commit_position = ${position} AND epoch = ${head.epoch} AND ${THIS_SERVER} = ${sqlValue(head.thisServer)}`;
    const transaction = [
      'START TRANSACTION',
      moveHeadSql(isUnchanged, nextPositionSql(1, state.position)),
      ...linkSql(id),
      `UPDATE event_log_head SET epoch = ${epoch}, server = ${THIS_SERVER}, sequence_floor = ${floor}`,
      ...statements,
      'COMMIT',
    ];
    await this.run((manager) => manager.query(transaction.join('; ')));
    if (!loss) return;
    const [from, to] = [new Date(loss.from), new Date(loss.to)];
    this.logger.error('Commits may be lost: run "paybelt suspect-periods"', { cause: loss.cause, from, to });
  }

  private async end(head: Head, { epoch, position = head.previous }: KeptState): Promise<void> {
    await this.kept.confirm(epoch, await this.run((manager) => readLinksAfter(manager, position)));
    await this.kept.endHealing(epoch, head.thisServer, head.sequenceFloor);
  }

  private periodsFor({ cause, from, to }: Loss, epoch: number): Partial<SuspectPeriod>[] {
    const names = cause === 'webhooks_lost' ? [] : this.providers.all.map(({ name }) => name);
    // An empty Redis alone does not show that anything is lost, so it needs a person only if no provider can tell.
    const needsPerson = cause !== 'redis_lost_data' || names.length === 0;
    const opened_at = this.clock.date();
    return [...(needsPerson ? [null] : []), ...names].map((provider, place) => ({
      id: `sp_${(+opened_at).toString(36)}${epoch}_${place + 1}`,
      cause,
      provider,
      starts_at: new Date(from),
      ends_at: new Date(to),
      opened_at,
    }));
  }

  /** When the last commit up to this position was made. A backup of an earlier release has only the position. */
  private async timeAt(position: string): Promise<number> {
    const link = await this.run((manager) =>
      manager.findOne(CommitLink, {
        where: { position: LessThanOrEqual(position) },
        order: { position: 'DESC' },
      }),
    );
    return link ? timeOfCommit(link.id) : Math.floor(Number(position) / 1000);
  }

  private run<Result>(work: (manager: EntityManager) => Promise<Result>): Promise<Result> {
    return this.database.run(work, { unchecked: true });
  }
}
