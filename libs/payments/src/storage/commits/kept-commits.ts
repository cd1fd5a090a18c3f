import { createHash } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { DependencyDownError, QueueUnavailableError, RedisQueueClient } from '#platform';
import { type CommitLink, timeOfCommit } from './commit-link.entity.js';
import * as scripts from './kept-scripts.js';
import { signCopy, sqlOfCopy } from './signed-copy.js';

type Argument = string | number | Buffer;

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
  /** Whoever reads MySQL's head sets it. */
  signingKey?: string;
  private readonly keys: Record<(typeof scripts.KEY_NAMES)[number], string>;

  constructor(private readonly queue: RedisQueueClient) {
    const entries = scripts.KEY_NAMES.map((name) => [name, queue.key(`{paybelt:commits}:${name}`)]);
    this.keys = Object.fromEntries(entries) as typeof this.keys;
  }

  async state(): Promise<KeptState> {
    return toState(await this.command('HGETALL', this.keys.state));
  }

  async save(id: string, sql: string, binaries: readonly Buffer[] = []): Promise<KeptState> {
    return toState(await this.run(scripts.SAVE, id, signCopy(this.signingKey!, id, sql), ...binaries));
  }

  /** For a commit that MySQL has refused. */
  async drop(id: string): Promise<void> {
    await this.run(scripts.DROP, id);
  }

  /**
   * Resolves once Redis's replicas have the links too, and with them the copies that were saved before. False if
   * healing has begun since that epoch, so that the links may be those of a server that was given up.
   */
  async confirm(epoch: number, links: readonly CommitLink[]): Promise<boolean> {
    const texts = links.map((link) =>
      [link.position, link.previous, link.id, link.first_row ?? ''].join(' '),
    );
    const call = this.evalArguments(scripts.CONFIRM, [epoch, ...texts]);
    return (await this.queue.durableCommand(this.keys.state, 'EVAL', ...call).catch(asOutage)) === 1;
  }

  async linksAfter(position: string, limit: number): Promise<CommitLink[]> {
    const range = [`(${position}`, '+inf', 'BYSCORE', 'LIMIT', 0, limit];
    return (await this.command<string[]>('ZRANGE', this.keys.chain, ...range)).map((text) => {
      const [position, previous, id, firstRow] = text.split(' ');
      return {
        position: digits(position),
        previous: digits(previous),
        id,
        first_row: firstRow ? digits(firstRow) : null,
      };
    });
  }

  /** The time of the oldest kept commit, or null if none is kept, and the size of all copies. */
  async reach(): Promise<{ since: Date | null; bytes: number }> {
    const [[oldest], { bytes }] = await Promise.all([this.linksAfter('0', 1), this.state()]);
    return { since: oldest ? new Date(timeOfCommit(oldest.id)) : null, bytes };
  }

  /** Null if the copy has given way, was never saved, or is not ours. */
  async copy(id: string): Promise<{ sql: string; binaries: Buffer[] } | null> {
    const sql = sqlOfCopy(this.signingKey!, id, await this.bytes(this.keys.copies, id));
    if (sql === null) return null;
    const binaries: Buffer[] = [];
    while (sql.includes('@binary')) {
      const bytes = await this.bytes(this.keys.binaries, `${id}:${binaries.length}`);
      if (bytes === null) break;
      binaries.push(bytes);
    }
    // The copy may have given way while its binaries were read.
    const isWhole = !sql.includes('@binary') || (await this.command('HEXISTS', this.keys.copies, id));
    return isWhole ? { sql, binaries } : null;
  }

  /** The ids of the copies that are at most this old, the oldest first. */
  async list(withinMs = Number.MAX_SAFE_INTEGER): Promise<{ ofPayments: string[]; ofWebhooks: string[] }> {
    const [ofPayments, ofWebhooks] = await this.run<string[][]>(scripts.LIST, withinMs);
    return { ofPayments, ofWebhooks };
  }

  /** The ids of those copies that hold one of the texts. */
  search(ids: readonly string[], texts: readonly string[]): Promise<string[]> {
    return this.run(scripts.FIND, ids.length, ...ids, ...texts);
  }

  /** False if another process has changed the copy meanwhile. */
  async rewrite(
    id: string,
    edit: (sql: string) => { sql: string; unusedBinaries: number[] },
  ): Promise<boolean> {
    const copy = await this.bytes(this.keys.copies, id);
    const old = sqlOfCopy(this.signingKey!, id, copy);
    // No processor would put this one back.
    if (old === null) return this.drop(id).then(() => true);
    const { sql, unusedBinaries } = edit(old);
    if (sql === old) return true;
    const hash = createHash('sha1').update(copy!).digest('hex');
    const signed = signCopy(this.signingKey!, id, sql);
    return (await this.run(scripts.REPLACE, id, hash, signed, ...unusedBinaries)) === 1;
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

  /** The oldest copies are dropped to fit it. */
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

  private run<Reply>(script: string, ...args: Argument[]): Promise<Reply> {
    return this.command('EVAL', ...this.evalArguments(script, args));
  }

  private evalArguments(script: string, args: Argument[]): Argument[] {
    const keys = Object.values(this.keys);
    return [script, keys.length, ...keys, ...args];
  }

  private command<Reply>(name: string, ...args: Argument[]): Promise<Reply> {
    return this.queue.command<Reply>(this.keys.state, name, ...args).catch(asOutage);
  }

  private bytes(key: string, field: string): Promise<Buffer | null> {
    return this.queue.commandForBytes(key, 'HGET', key, field).catch(asOutage);
  }
}

function asOutage(error: unknown): never {
  if (!(error instanceof QueueUnavailableError)) throw error;
  throw new DependencyDownError(`Redis is unavailable: ${error.message}`, { cause: error });
}

/** Numbers from Redis become part of SQL. */
function digits(text: string): string {
  return BigInt(text).toString();
}

function toState(pairs: string[]): KeptState {
  const fields: Partial<Record<string, string>> = {};
  for (let place = 0; place < pairs.length; place += 2) fields[pairs[place]] = pairs[place + 1];
  const number = (name: string): number => Number(fields[name] ?? 0);
  const cause = fields.lost_cause as Loss['cause'] | undefined;
  return {
    epoch: number('epoch'),
    position: fields.position && digits(fields.position),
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
