import { Injectable, Logger } from '@nestjs/common';
import { LessThanOrEqual } from 'typeorm';
import { Database, RedisQueueClient } from '#platform';
import { EventLogEntry } from '../events/event-log.entity.js';
import { readHead } from '../events/event-reader.js';
import { RestoreCheck } from './restore-check.entity.js';

const STATE_KEY = 'paybelt:mysql-state';
const NOTE_CHECK_EVERY_MS = 60_000;

/** MySQL has lost transactions that it had committed. */
export interface RestoreNotice {
  noticed_at: string;
  /** The last commit that MySQL still has from before the loss, or null if it has none. */
  last_kept_at: string | null;
  /** The last commit that is known to be lost. */
  lost_until: string;
}

/** What Redis holds. */
interface State {
  position: string | null;
  /** The latest notice, unless it was dismissed. */
  open?: RestoreNotice;
  dismissed?: RestoreNotice;
}

/**
 * Notices that MySQL went back in time, by a restore or a failover to a replica that lagged. Redis remembers a
 * recent position of the event log, and a log that no longer has that position has lost commits.
 */
@Injectable()
export class RestoreWatch {
  private readonly logger = new Logger(RestoreWatch.name);
  private readonly listeners: ((loss: RestoreNotice) => Promise<unknown>)[] = [];
  private readonly doubtListeners: ((since: Date) => Promise<unknown>)[] = [];
  private notedAt = -Infinity;

  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
  ) {}

  /** Null if all is well. A notice stays until it is dismissed. It needs only Redis once a processor has seen it. */
  async notice(): Promise<RestoreNotice | null> {
    const { position, open, dismissed } = await this.readState();
    if (open) return open;
    const loss = (await this.compare(position).catch(() => undefined))?.loss;
    return loss && !covers(dismissed, loss) ? loss : null;
  }

  /**
   * Says that an operator has dealt with the loss. The dismissal is a field of its own, so a processor that is just
   * recording the same loss cannot bring its notice back.
   */
  async dismiss(): Promise<void> {
    const { position, open } = await this.readState();
    const notice = open ?? (await this.compare(position)).loss;
    if (!notice) return;
    const text = JSON.stringify(notice);
    // A loss that no processor has recorded also replaces the last notice, which would otherwise count as open again.
    await this.command('HSET', 'dismissed', text, ...(open ? [] : ['notice', text]));
  }

  /** Runs in a processor that notices a loss, and again until it succeeds. */
  onWentBack(listener: (loss: RestoreNotice) => Promise<unknown>): void {
    this.listeners.push(listener);
  }

  /** Whether there is a loss for which no processor has run those listeners yet. */
  async hasNewLoss(): Promise<boolean> {
    const { loss } = await this.compare(await this.command<string | null>('HGET', 'position'));
    return loss !== undefined;
  }

  /** Runs in a processor that finds Redis without its position, and again until it succeeds. */
  onDoubt(listener: (since: Date) => Promise<unknown>): void {
    this.doubtListeners.push(listener);
  }

  /** If Redis has lost its position and no processor has run those listeners yet: since when commits may be missing. */
  async inDoubtSince(): Promise<Date | undefined> {
    // A check is noted only once Redis has a position, so in this order a first start raises no doubt.
    const [last] = await this.database.run((manager) => manager.find(RestoreCheck));
    return last && (await this.command('HGET', 'position')) === null ? last.checked_at : undefined;
  }

  /** A processor calls this after it has written, and once a second. */
  async check(): Promise<void> {
    const position = await this.command<string | null>('HGET', 'position');
    const { head, loss } = await this.compare(position);
    if (loss) {
      await this.record(loss);
      for (const listener of this.listeners) await listener(loss);
    }
    const since = position === null ? await this.inDoubtSince() : undefined;
    if (since) for (const listener of this.doubtListeners) await listener(since);
    if (head !== position) await this.command('HSET', 'position', head);
    await this.noteCheck();
  }

  private async noteCheck(): Promise<void> {
    if (performance.now() - this.notedAt < NOTE_CHECK_EVERY_MS) return;
    await this.database.run((manager) =>
      manager.upsert(RestoreCheck, { id: 1, checked_at: new Date() }, ['id']),
    );
    this.notedAt = performance.now();
  }

  private async readState(): Promise<State> {
    const [position, ...texts] = await this.command<(string | null)[]>(
      'HMGET',
      'position',
      'notice',
      'dismissed',
    );
    const [notice, dismissed] = texts.map((text) => (text ? (JSON.parse(text) as RestoreNotice) : undefined));
    return { position, dismissed, open: notice && !covers(dismissed, notice) ? notice : undefined };
  }

  /** A second loss widens a notice that is still open. */
  private async record(loss: RestoreNotice): Promise<void> {
    const { open, dismissed } = await this.readState();
    if (covers(open, loss) || covers(dismissed, loss)) return;
    const keepsLess = open && (open.last_kept_at ?? '') < (loss.last_kept_at ?? '');
    const notice = keepsLess ? { ...loss, last_kept_at: open.last_kept_at } : loss;
    await this.command('HSET', 'notice', JSON.stringify(notice));
    this.logger.error('MySQL went back in time and has lost commits: follow docs/backups.md', notice);
  }

  private compare(position: string | null): Promise<{ head: string; loss?: RestoreNotice }> {
    return this.database.run(async (manager) => {
      const head = await readHead(manager);
      if (position === null || position === '0' || position === head) return { head };
      const [kept] = await manager.find(EventLogEntry, {
        select: { position: true },
        where: { position: LessThanOrEqual(position) },
        order: { position: 'DESC' },
        take: 1,
      });
      if (kept?.position === position) return { head };
      const last_kept_at = kept ? timeOf(kept.position) : null;
      return {
        head,
        loss: { noticed_at: new Date().toISOString(), last_kept_at, lost_until: timeOf(position) },
      };
    });
  }

  private command<Reply>(name: string, ...args: string[]): Promise<Reply> {
    const key = this.queue.key(STATE_KEY);
    return this.queue.command<Reply>(key, name, key, ...args);
  }
}

/** Whether a notice already tells of all the commits that this loss took. */
function covers(notice: RestoreNotice | undefined, loss: RestoreNotice): boolean {
  return notice?.lost_until === loss.lost_until && (notice.last_kept_at ?? '') <= (loss.last_kept_at ?? '');
}

/** A position is the time of its commit in microseconds, or a little more. */
function timeOf(position: string): string {
  return new Date(Number(position) / 1000).toISOString();
}
