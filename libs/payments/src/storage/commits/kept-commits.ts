import { createHash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { DependencyDownError, QueueUnavailableError, RedisQueueClient } from '#platform';
import { type CommitLink, timeOfCommit } from './commit-link.entity.js';
import { overwriteCells, type RowEdit } from './overwrite-cells.js';
import * as scripts from './kept-scripts.js';

export const LOSS_CAUSES = ['mysql_went_back', 'redis_lost_data', 'webhooks_lost'] as const;

/** Commits that could not be put back. The times are in milliseconds since 1970. */
export interface Loss {
  cause: (typeof LOSS_CAUSES)[number];
  from: number;
  to: number;
}

/** What Redis knows of MySQL. An empty Redis has the epoch 0 and no position. */
export interface KeptState {
  /** Each healing raises it, first here and last in MySQL. */
  epoch: number;
  /** The position and id of the last confirmed commit. */
  position?: string;
  lastId?: string;
  /** The MySQL server on which the last healing ended. */
  server?: string;
  /** The MySQL server that is being healed now. */
  healing?: string;
  /** What the healing that is under way has found to be lost. */
  loss?: Loss;
  sequenceFloor: number;
  /** The size of all copies, and of those that hold webhooks. */
  bytes: number;
  webhookBytes: number;
  /** The limits of those two sizes, once a processor has set them. */
  budget?: Budget;
}

export interface Budget {
  bytes: number;
  webhookBytes: number;
}

/**
 * The copies of MySQL's recent commits in Redis. A copy is saved before its transaction is sent, and is confirmed
 * afterwards by its link, which gives it its place in the chain. Only confirmed copies are ever put back.
 */
@Injectable()
export class KeptCommits {
  private readonly keys: Record<(typeof scripts.KEY_NAMES)[number], string>;

  constructor(private readonly queue: RedisQueueClient) {
    const entries = scripts.KEY_NAMES.map((name) => [name, queue.key(`{paybelt:commits}:${name}`)]);
    this.keys = Object.fromEntries(entries) as typeof this.keys;
  }

  async state(): Promise<KeptState> {
    return toState(await this.command('HGETALL', this.keys.state));
  }

  async save(id: string, sql: string): Promise<KeptState> {
    return toState(await this.run(scripts.SAVE, id, sql));
  }

  /** For a commit that MySQL has refused. */
  async drop(id: string): Promise<void> {
    await this.run(scripts.DROP, id);
  }

  /** False if healing has begun since that epoch, so that the links may be those of a server that was given up. */
  async confirm(epoch: number, links: readonly CommitLink[]): Promise<boolean> {
    const texts = links.map((link) =>
      [link.position, link.previous, link.id, link.first_row ?? ''].join(' '),
    );
    return (await this.run(scripts.CONFIRM, epoch, ...texts)) === 1;
  }

  async linksAfter(position: string, limit: number): Promise<CommitLink[]> {
    const range = [`(${position}`, '+inf', 'BYSCORE', 'LIMIT', 0, limit];
    return (await this.command<string[]>('ZRANGE', this.keys.chain, ...range)).map((text) => {
      const [position, previous, id, firstRow] = text.split(' ');
      return { position, previous, id, first_row: firstRow || null };
    });
  }

  /** The time of the oldest kept commit, or null if none is kept, and the size of all copies. */
  async reach(): Promise<{ since: Date | null; bytes: number }> {
    const [[oldest], { bytes }] = await Promise.all([this.linksAfter('0', 1), this.state()]);
    return { since: oldest ? new Date(timeOfCommit(oldest.id)) : null, bytes };
  }

  /** Null if the copy has given way, or was never saved. */
  copy(id: string): Promise<string | null> {
    return this.command('HGET', this.keys.copies, id);
  }

  /**
   * Gives rows other values in the copies that wrote them. Only copies that hold one of `texts` are read, such as
   * the literal of an id. Call it after the commit that wrote those values, so that a replay still ends with them.
   */
  async overwrite(texts: readonly string[], edits: readonly RowEdit[]): Promise<void> {
    if (texts.length === 0) return;
    const edit = (sql: string): string => overwriteCells(sql, edits);
    let cursor = '0';
    do {
      let ids: string[];
      [cursor, ids] = await this.run<[string, string[]]>(scripts.FIND, cursor, ...texts);
      for (const id of ids) while (!(await this.tryToRewrite(id, edit)));
    } while (cursor !== '0');
  }

  /** False if the state is no longer `seen`. */
  async beginHealing(seen: KeptState, epoch: number, server: string): Promise<boolean> {
    return (await this.run(scripts.BEGIN_HEALING, seen.epoch, seen.healing ?? '', epoch, server)) === 1;
  }

  async noteLoss(epoch: number, { from, to, cause }: Loss): Promise<void> {
    await this.run(scripts.NOTE_LOSS, epoch, from, to, cause);
  }

  async endHealing(epoch: number, server: string, sequenceFloor: number): Promise<void> {
    await this.run(scripts.END_HEALING, epoch, server, sequenceFloor);
  }

  /** The oldest copies are dropped to fit it, those of webhooks first. */
  async setBudget({ bytes, webhookBytes }: Budget): Promise<void> {
    await this.run(scripts.SET_BUDGET, bytes, webhookBytes);
  }

  /** Ages the copies by the time since the last call, but by at most `stepMs`. True if more are left to drop. */
  async age(now: number, stepMs: number, keepMs: number): Promise<boolean> {
    return (await this.run(scripts.AGE, Math.floor(now), stepMs, keepMs)) === 1;
  }

  /** Resolves to the number of copies that there were. */
  discard(): Promise<number> {
    return this.run(scripts.DISCARD);
  }

  /** Of the Redis server that holds the copies. The limit is 0 if there is none. */
  async memory(): Promise<{ used: number; limit: number }> {
    const info = await this.command<string>('INFO', 'memory');
    const field = (name: string): number => Number(new RegExp(`^${name}:(\\d+)`, 'm').exec(info)?.[1] ?? 0);
    return { used: field('used_memory') - field('mem_not_counted_for_evict'), limit: field('maxmemory') };
  }

  private async tryToRewrite(id: string, edit: (sql: string) => string): Promise<boolean> {
    const sql = await this.copy(id);
    const edited = sql === null ? sql : edit(sql);
    if (edited === sql) return true;
    const hash = createHash('sha1').update(sql!).digest('hex');
    return (await this.run(scripts.REPLACE, id, hash, edited!)) === 1;
  }

  private run<Reply>(script: string, ...args: (string | number)[]): Promise<Reply> {
    const keys = Object.values(this.keys);
    return this.command('EVAL', script, keys.length, ...keys, ...args);
  }

  private async command<Reply>(name: string, ...args: (string | number)[]): Promise<Reply> {
    try {
      return await this.queue.command<Reply>(this.keys.state, name, ...args);
    } catch (error) {
      if (!(error instanceof QueueUnavailableError)) throw error;
      throw new DependencyDownError(`Redis is unavailable: ${error.message}`, { cause: error });
    }
  }
}

function toState(pairs: string[]): KeptState {
  const fields: Partial<Record<string, string>> = {};
  for (let place = 0; place < pairs.length; place += 2) fields[pairs[place]] = pairs[place + 1];
  const number = (name: string): number => Number(fields[name] ?? 0);
  const cause = fields.lost_cause as Loss['cause'] | undefined;
  return {
    epoch: number('epoch'),
    position: fields.position,
    lastId: fields.last_id,
    server: fields.server,
    healing: fields.healing,
    loss: cause && { cause, from: number('lost_from'), to: number('lost_to') },
    sequenceFloor: number('sequence_floor'),
    bytes: number('bytes'),
    webhookBytes: number('webhook_bytes'),
    budget: fields.budget ? { bytes: number('budget'), webhookBytes: number('webhook_budget') } : undefined,
  };
}
