import type { IncomingMessage } from 'node:http';
import { freeBuffers } from '../buffers.js';
import { PaybeltError } from '../errors.js';
import { ByteBudget } from './byte-budget.js';

/** This much of every body is read without a charge, so small bodies never wait. */
const FREE_BYTES = 65_536;
const MIN_BYTES_PER_SECOND = 100_000;

export class BodyError extends PaybeltError {
  constructor(
    readonly reason: 'too_large' | 'too_slow' | 'busy',
    message: string,
  ) {
    super(message);
  }
}

export interface BodyLimits {
  maxBodyBytes: number;
  /** For the bodies that are still arriving. */
  sharedBytes: number;
  /** For the bodies that are let finish once `sharedBytes` are used up. A larger body takes all of it. */
  finishingBytes: number;
  longestWaitMs: number;
  /** How long an upload may be slow while nobody waits for its memory. */
  slowSeconds: number;
  /** The same while others wait. The default is one second. */
  slowSecondsWhileOthersWait?: number;
}

/** The memory that the large bodies of some routes share. What an upload only declares keeps nobody out. */
export class BodyMemory {
  /** Charged as bytes arrive, so a stalled upload holds only what it has sent. */
  readonly received: ByteBudget;
  /** Once `received` is used up, a body reserves all of its rest here. So some bodies can always finish. */
  readonly finishing: ByteBudget;

  constructor(readonly limits: BodyLimits) {
    this.received = new ByteBudget(limits.sharedBytes);
    this.finishing = new ByteBudget(limits.finishingBytes);
  }
}

/** Reads one request's body, or fails with a BodyError. A large one stays in its socket while there is no memory for it. */
export class BodyReader {
  private readonly chunks: Buffer[] = [];
  private readonly reservations: (() => void)[] = [];
  private length = 0;
  private isStreaming = false;
  private chargedBytes = 0;
  private timer?: NodeJS.Timeout;
  private fail!: (error: BodyError) => void;

  constructor(
    private readonly request: IncomingMessage,
    private readonly memory: BodyMemory,
  ) {}

  read(): Promise<Buffer> {
    // A small body has usually arrived with its headers, and the stream's events can be spared.
    if (this.request.complete && this.expectedLength <= FREE_BYTES)
      return Promise.resolve((this.request.read() as Buffer | null) ?? Buffer.alloc(0));
    this.isStreaming = true;
    return new Promise((resolve, reject) => {
      this.fail = reject;
      if (this.expectedLength > this.memory.limits.maxBodyBytes) return reject(this.tooLarge());
      // With an arrow function in a field instead, V8 keeps each request until a full garbage collection.
      this.request.on('data', (chunk: Buffer) => this.addChunk(chunk));
      this.request.on('error', () => reject(new BodyError('too_slow', 'The body was cut off')));
      this.request.on('end', () => {
        this.stopTimer();
        const isSmallChunk = this.chunks.length === 1 && this.length <= FREE_BYTES;
        resolve(isSmallChunk ? this.chunks[0] : Buffer.concat(this.chunks));
        this.dropChunks();
      });
    });
  }

  /** Waits for bytes of a budget, and holds them until `release`. */
  reserve(budget: ByteBudget, bytes: number): Promise<void> {
    return new Promise((resolve, reject) => {
      const giveUp = (): void => reject(new BodyError('busy', 'Too many large bodies are arriving at once'));
      this.stopTimer();
      this.timer = setTimeout(giveUp, this.memory.limits.longestWaitMs);
      const onGranted = (): void => {
        this.stopTimer();
        resolve();
      };
      this.reservations.push(budget.reserve(bytes, onGranted));
    });
  }

  /** Must be called once the body is no longer needed. The unread rest is discarded, so the sender sees the answer. */
  release(): void {
    this.stopTimer();
    this.dropChunks();
    if (this.isStreaming && !this.request.readableEnded) this.request.removeAllListeners('data').resume();
    if (this.chargedBytes > 0) this.memory.received.release(this.chargedBytes);
    this.chargedBytes = 0;
    for (const release of this.reservations.splice(0)) release();
  }

  private get expectedLength(): number {
    return Number(this.request.headers['content-length'] ?? this.memory.limits.maxBodyBytes);
  }

  private stopTimer(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
  }

  private dropChunks(): void {
    // A large body in one chunk comes from no socket, but from a test that may still need it.
    if (this.length > FREE_BYTES && this.chunks.length > 1) freeBuffers(this.chunks);
    this.chunks.length = 0;
  }

  private addChunk(chunk: Buffer): void {
    this.length += chunk.length;
    if (this.length > this.memory.limits.maxBodyBytes) return this.fail(this.tooLarge());
    this.chunks.push(chunk);
    if (this.length <= FREE_BYTES || this.reservations.length > 0) return;
    if (!this.memory.received.tryTake(chunk.length)) return this.reserveRest(chunk.length);
    this.chargedBytes += chunk.length;
    if (!this.timer) this.watchPace();
  }

  private reserveRest(unchargedBytes: number): void {
    this.request.pause();
    const { finishing, limits } = this.memory;
    const rest = this.expectedLength - this.length + unchargedBytes;
    this.reserve(finishing, Math.min(rest, limits.finishingBytes)).then(() => {
      if (this.reservations.length === 0 || this.request.readableEnded) return;
      this.watchPace();
      this.request.resume();
    }, this.fail);
  }

  /** Fails an upload whose average pace has been too slow for longer than the limits allow. */
  private watchPace(since = this.length, seconds = 1): void {
    const judge = (): void => {
      if (timer !== this.timer) return;
      const { limits, finishing } = this.memory;
      const allowedSeconds = finishing.hasWaiters
        ? (limits.slowSecondsWhileOthersWait ?? 1)
        : limits.slowSeconds;
      if (this.length - since >= seconds * MIN_BYTES_PER_SECOND) this.watchPace();
      else if (seconds < allowedSeconds) this.watchPace(since, seconds + 1);
      else this.fail(new BodyError('too_slow', 'A large body must arrive at 100 kB a second or more'));
    };
    // Sockets are read before the judgment, so that a busy event loop is not blamed on the sender.
    const timer = (this.timer = setTimeout(() => setImmediate(judge), 1000));
  }

  private tooLarge(): BodyError {
    return new BodyError(
      'too_large',
      `The body is larger than ${this.memory.limits.maxBodyBytes / 2 ** 20} MiB`,
    );
  }
}
