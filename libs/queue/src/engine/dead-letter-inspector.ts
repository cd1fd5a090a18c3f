import { checkWhole } from '../record.js';
import { readDeadPayload, replaceDeadPayload } from '../redis/dead-letter-payloads.js';
import type { Cause, DeadLetter } from '../redis/dead-letters.js';
import type { Shard } from '../redis/keys.js';
import type { RedisLink } from '../redis/link.js';
import { type CauseSummary, DeadLetterBrowser, type DeadLetterChoice } from './dead-letter-browser.js';
import type { Engine } from './engine.js';

export const MAX_PAGE = 1000;

/** A queue's name, or its definition. */
export type QueueRef = string | { readonly name: string };

export function nameOf(queue: QueueRef): string {
  return typeof queue === 'object' ? queue?.name : queue;
}

/** The part of `QueueInspector` that is about dead letters. */
export abstract class DeadLetterInspector {
  protected constructor(protected readonly engine: Engine) {}

  /** The largest groups of dead letters, largest first. */
  async causes(queue: QueueRef): Promise<Cause[]> {
    return (await this.causeSummary(queue)).causes;
  }

  /** The same, with how many there are in all, and the `asOf` that bounds a replay or a discard to these. */
  async causeSummary(queue: QueueRef): Promise<CauseSummary> {
    return (await this.browser(queue)).summary();
  }

  /** Newest first. */
  async deadLetters(
    queue: QueueRef,
    { cause = '', cursor, limit = 50 }: { cause?: string; cursor?: string; limit?: number } = {},
  ): Promise<{ letters: DeadLetter[]; nextCursor: string | null }> {
    checkWhole('limit', limit, 1, MAX_PAGE);
    return (await this.browser(queue)).page(cause, cursor, limit);
  }

  /** Puts dead letters back with all their attempts. Resolves to how many. */
  async replay(
    queue: QueueRef,
    choice: DeadLetterChoice,
    onProgress?: (count: number) => void,
  ): Promise<number> {
    return (await this.browser(queue)).takeOut(choice, true, onProgress);
  }

  async discard(
    queue: QueueRef,
    choice: DeadLetterChoice,
    onProgress?: (count: number) => void,
  ): Promise<number> {
    return (await this.browser(queue)).takeOut(choice, false, onProgress);
  }

  /** The whole payload of a dead letter, as text, or null if there is none with this id. */
  async deadPayload(queue: QueueRef, id: string): Promise<string | null> {
    const payloads = await this.onShards(queue, (link, shard) => readDeadPayload(link, shard, id));
    return payloads.find((payload) => payload !== null) ?? null;
  }

  /** For erasing personal data: gives one dead letter other data, as JSON. Resolves to false if there is none. */
  async replaceDeadPayload(queue: QueueRef, id: string, data: unknown): Promise<boolean> {
    const replaced = await this.onShards(queue, (link, shard) => replaceDeadPayload(link, shard, id, data));
    return replaced.includes(true);
  }

  protected shardsOf(queue: QueueRef): Promise<Shard[]> {
    return this.engine.registry.find(nameOf(queue));
  }

  private async browser(queue: QueueRef): Promise<DeadLetterBrowser> {
    return new DeadLetterBrowser(this.engine.link, await this.shardsOf(queue));
  }

  protected async onShards<Result>(
    queue: QueueRef,
    ask: (link: RedisLink, shard: Shard) => Promise<Result>,
  ): Promise<Result[]> {
    return Promise.all((await this.shardsOf(queue)).map((shard) => ask(this.engine.link, shard)));
  }
}
