import type { IncomingMessage } from 'node:http';
import { MAX_WEBHOOK_BYTES } from '#topology';
import { Rejection } from '../schemes/scheme.js';
import type { ByteBudget } from './byte-budget.js';

const UNBUDGETED_BYTES = 65_536;
const LONGEST_WAIT_MS = 20_000;
// Anyone can start a large body, so one that holds part of the budget has to keep coming.
const PACE = { ms: 5000, bytes: 500_000 };

/** Reads one request's body. A large one stays in its socket until the budget has room for it. */
export class BodyReader {
  private chunks: Buffer[] = [];
  private length = 0;
  private whole?: Buffer;
  private giveBack?: () => void;
  private timer?: NodeJS.Timeout;
  private fail!: (rejection: Rejection) => void;

  constructor(
    private readonly request: IncomingMessage,
    private readonly budget: ByteBudget,
  ) {}

  read(): Promise<Buffer> {
    return new Promise((resolve, reject) => {
      this.fail = reject;
      if (this.room > MAX_WEBHOOK_BYTES) return this.refuseSize();
      // Not an arrow function in a field: with that, V8 keeps each request until a full garbage collection.
      this.request.on('data', (chunk: Buffer) => this.take(chunk));
      this.request.on('error', () => reject(new Rejection('too_slow', 'The body was cut off')));
      this.request.on('end', () => {
        if (this.whole) resolve(this.whole.subarray(0, this.length));
        else resolve(this.chunks.length === 1 ? this.chunks[0] : Buffer.concat(this.chunks));
      });
    });
  }

  /** Must be called once the body is no longer needed. What is unread is discarded, so the sender sees the answer. */
  release(): void {
    clearTimeout(this.timer);
    this.request.removeAllListeners('data').resume();
    this.whole = undefined;
    this.giveBack?.();
  }

  private get room(): number {
    return Number(this.request.headers['content-length'] ?? MAX_WEBHOOK_BYTES);
  }

  private take(chunk: Buffer): void {
    if (this.length + chunk.length > MAX_WEBHOOK_BYTES) return this.refuseSize();
    if (this.whole) chunk.copy(this.whole, this.length);
    else this.chunks.push(chunk);
    this.length += chunk.length;
    if (this.length > UNBUDGETED_BYTES && !this.giveBack) this.awaitRoom();
  }

  private awaitRoom(): void {
    this.request.pause();
    const busy = (): void => this.fail(new Rejection('busy', 'Too many large webhooks are arriving at once'));
    this.timer = setTimeout(busy, LONGEST_WAIT_MS);
    this.giveBack = this.budget.reserve(this.room, () => {
      clearTimeout(this.timer);
      this.whole = Buffer.allocUnsafe(this.room);
      Buffer.concat(this.chunks.splice(0)).copy(this.whole);
      this.watchPace();
      this.request.resume();
    });
  }

  private watchPace(): void {
    const expected = this.length + PACE.bytes;
    this.timer = setTimeout(() => {
      if (this.length >= expected) this.watchPace();
      else this.fail(new Rejection('too_slow', 'A large body must arrive at 100 kB a second or more'));
    }, PACE.ms);
  }

  private refuseSize(): void {
    this.fail(new Rejection('too_large', `A webhook may have at most ${MAX_WEBHOOK_BYTES / 2 ** 20} MiB`));
  }
}
