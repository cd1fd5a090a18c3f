import { Injectable } from '@nestjs/common';
import { asInteger, BackgroundTasks, Clock, Database, type PassResult, Setting } from '#platform';
import { Commits } from '../storage/commits/commits.js';
import { type Budget, KeptCommits } from '../storage/commits/kept-commits.js';

const EVERY_MS = 1000;
/** A longer time between two looks is one in which MySQL was not seen to have the commits. */
const LONGEST_AGE_STEP_MS = 3 * EVERY_MS;
/** MySQL's links outlast their confirmation, in case a failover of Redis loses that. Positions count microseconds. */
const KEEP_LINKS = 60_000_000;
const LINKS_PER_DELETE = 5000;

const BYTES_WITHOUT_MAXMEMORY = 256 * 2 ** 20;
/** Of `maxmemory`. The gateway refuses payments from 90% and webhooks from 60%, so the copies go before that. */
const SHARES = { most: 0.1, goneAt: 0.8, mostForWebhooks: 0.05, webhooksGoneAt: 0.5 };

export class RecoverySettings {
  @Setting('KEEP_COMMITS_MS', asInteger({ min: 0 })) readonly keepCommitsMs: number = 900_000;
}

/** Has an idle processor notice a loss too, and keeps the copies within their time and their memory. */
@Injectable()
export class CommitWatch {
  private prunedUntil = 0;

  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
    private readonly kept: KeptCommits,
    private readonly clock: Clock,
    private readonly settings: RecoverySettings,
    tasks: BackgroundTasks,
  ) {
    tasks.add('check that MySQL has every commit', () => this.check(), { everyMs: EVERY_MS });
    // This is a task of its own, because Redis fills up just when MySQL does not answer.
    tasks.add('fit the kept commits into memory', () => this.fitMemory(), { everyMs: EVERY_MS });
  }

  private async check(): Promise<PassResult> {
    const { position } = await this.commits.sync();
    if (await this.kept.age(this.clock.now(), LONGEST_AGE_STEP_MS, this.settings.keepCommitsMs))
      return 'more';
    const until = Number(position ?? 0) - KEEP_LINKS;
    if (until <= this.prunedUntil) return 'done';
    const { affectedRows } = await this.database.query<{ affectedRows: number }>(
      `DELETE FROM commit_links WHERE position < ${until} ORDER BY position LIMIT ${LINKS_PER_DELETE}`,
    );
    if (affectedRows === LINKS_PER_DELETE) return 'more';
    this.prunedUntil = until;
    return 'done';
  }

  private async fitMemory(): Promise<void> {
    const [state, { used, limit }] = await Promise.all([this.kept.state(), this.kept.memory()]);
    const budget = budgetFor(limit, used - state.bytes, used - state.webhookBytes);
    if (budget.bytes === state.budget?.bytes && budget.webhookBytes === state.budget.webhookBytes) return;
    await this.kept.setBudget(budget);
  }
}

function budgetFor(limit: number, usedWithoutCopies: number, usedWithoutWebhookCopies: number): Budget {
  if (limit === 0) return { bytes: BYTES_WITHOUT_MAXMEMORY, webhookBytes: BYTES_WITHOUT_MAXMEMORY / 2 };
  const room = (most: number, goneAt: number, used: number): number =>
    Math.floor(Math.max(0, Math.min(most * limit, goneAt * limit - used)));
  return {
    bytes: room(SHARES.most, SHARES.goneAt, usedWithoutCopies),
    webhookBytes: room(SHARES.mostForWebhooks, SHARES.webhooksGoneAt, usedWithoutWebhookCopies),
  };
}
