import type { IncomingMessage } from 'node:http';
import { promisify } from 'node:util';
import { brotliDecompress, unzip } from 'node:zlib';
import { MAX_WEBHOOK_BYTES } from '#topology';
import { WebhookRejection, type WebhookRequest } from '../schemes/scheme.js';
import { ByteBudget } from './byte-budget.js';

const SMALL_BODY_BYTES = 65_536;
const SMALL_UNPACKED_BYTES = 4 * SMALL_BODY_BYTES;
const LONGEST_WAIT_MS = 20_000;
const MIN_BYTES_PER_SECOND = 100_000;
const PACE_SECONDS = 5;

const DECODERS = new Map([
  ['gzip', promisify(unzip)],
  ['x-gzip', promisify(unzip)],
  ['deflate', promisify(unzip)],
  ['br', promisify(brotliDecompress)],
]);

/**
 * The memory that all large bodies share. A signature can be checked only after the last byte, so anyone can
 * start an upload, and what an upload declares must not keep others out.
 */
export class BodyMemory {
  /** Charged as bytes arrive, so a stalled upload holds only what it has sent. */
  readonly received = new ByteBudget(16 * 2 ** 20);
  /** Once `received` is used up, a body reserves all of its rest here. So some bodies can always finish. */
  readonly finishing = new ByteBudget(MAX_WEBHOOK_BYTES);
  /** A few kilobytes can unpack to the largest size, so large results are unpacked one at a time. */
  readonly unpacking = new ByteBudget(MAX_WEBHOOK_BYTES);
}

type Body = Pick<WebhookRequest, 'body' | 'compressedBody'>;

/** Reads one request's body. A large one stays in its socket while there is no memory for it. */
export class BodyReader {
  private readonly chunks: Buffer[] = [];
  private length = 0;
  private chargedBytes = 0;
  private releaseFinishing?: () => void;
  private releaseUnpacking?: () => void;
  private timer?: NodeJS.Timeout;
  private fail!: (rejection: WebhookRejection) => void;

  constructor(
    private readonly request: IncomingMessage,
    private readonly memory: BodyMemory,
  ) {}

  read(): Promise<Body> {
    return new Promise((resolve, reject) => {
      this.fail = reject;
      if (this.expectedLength > MAX_WEBHOOK_BYTES) return reject(tooLarge());
      // With an arrow function in a field instead, V8 keeps each request until a full garbage collection.
      this.request.on('data', (chunk: Buffer) => this.addChunk(chunk));
      this.request.on('error', () => reject(new WebhookRejection('too_slow', 'The body was cut off')));
      this.request.on('end', () => {
        this.stopTimer();
        const body = this.chunks.length === 1 ? this.chunks[0] : Buffer.concat(this.chunks.splice(0));
        const encoding = this.request.headers['content-encoding'];
        resolve(encoding ? this.unpack(body, encoding) : { body });
      });
    });
  }

  /** Must be called once the body is no longer needed. The unread rest is discarded, so the sender sees the answer. */
  release(): void {
    this.stopTimer();
    this.chunks.length = 0;
    if (!this.request.readableEnded) this.request.removeAllListeners('data').resume();
    if (this.chargedBytes > 0) this.memory.received.release(this.chargedBytes);
    this.releaseFinishing?.();
    this.releaseUnpacking?.();
  }

  private get expectedLength(): number {
    return Number(this.request.headers['content-length'] ?? MAX_WEBHOOK_BYTES);
  }

  private stopTimer(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private addChunk(chunk: Buffer): void {
    this.length += chunk.length;
    if (this.length > MAX_WEBHOOK_BYTES) return this.fail(tooLarge());
    this.chunks.push(chunk);
    if (this.length <= SMALL_BODY_BYTES || this.releaseFinishing) return;
    if (!this.memory.received.tryTake(chunk.length)) return this.reserveRest(chunk.length);
    this.chargedBytes += chunk.length;
    if (!this.timer) this.watchPace();
  }

  private reserveRest(unchargedBytes: number): void {
    this.request.pause();
    const rest = this.expectedLength - this.length + unchargedBytes;
    this.releaseFinishing = this.waitFor(this.memory.finishing, rest, this.fail, () => {
      this.watchPace();
      this.request.resume();
    });
  }

  private waitFor(
    budget: ByteBudget,
    bytes: number,
    onTimeout: (rejection: WebhookRejection) => void,
    onGranted: () => void,
  ): () => void {
    this.stopTimer();
    this.timer = setTimeout(
      () => onTimeout(new WebhookRejection('busy', 'Too many large webhooks are arriving at once')),
      LONGEST_WAIT_MS,
    );
    return budget.reserve(bytes, () => {
      this.stopTimer();
      onGranted();
    });
  }

  /** The pace is judged over five seconds, or over one while others are waiting for memory. */
  private watchPace(since = this.length, seconds = 1): void {
    const judge = (): void => {
      if (timer !== this.timer) return;
      if (this.length - since >= seconds * MIN_BYTES_PER_SECOND) return this.watchPace();
      if (seconds < PACE_SECONDS && !this.memory.finishing.hasWaiters)
        return this.watchPace(since, seconds + 1);
      this.fail(new WebhookRejection('too_slow', 'A large body must arrive at 100 kB a second or more'));
    };
    // Sockets are read before the judgment, so that a busy event loop is not blamed on the sender.
    const timer = (this.timer = setTimeout(() => setImmediate(judge), 1000));
  }

  /** Bytes that are not what their header says, as after a proxy has unpacked them, are taken as they are. */
  private async unpack(bytes: Buffer, encoding: string): Promise<Body> {
    const decode = DECODERS.get(encoding.trim().toLowerCase());
    if (!decode) return { body: bytes };
    for (const maxOutputLength of [SMALL_UNPACKED_BYTES, MAX_WEBHOOK_BYTES]) {
      if (maxOutputLength === MAX_WEBHOOK_BYTES) {
        await new Promise<void>((resolve, reject) => {
          this.releaseUnpacking = this.waitFor(this.memory.unpacking, maxOutputLength, reject, resolve);
        });
      }
      try {
        return { body: await decode(bytes, { maxOutputLength }), compressedBody: bytes };
      } catch (error) {
        if ((error as NodeJS.ErrnoException).code !== 'ERR_BUFFER_TOO_LARGE') return { body: bytes };
      }
    }
    throw tooLarge();
  }
}

function tooLarge(): WebhookRejection {
  return new WebhookRejection('too_large', `A webhook may have at most ${MAX_WEBHOOK_BYTES / 2 ** 20} MiB`);
}
