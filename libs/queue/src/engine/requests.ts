import { clearTimeout, setTimeout } from 'node:timers';
import { asError, MessageTooLargeError, QueueUnavailableError, ReplyTimeoutError } from '../errors.js';
import { asRecord, QueueRecord } from '../record.js';
import { encode } from '../redis/encode.js';
import { newId } from '../redis/message-id.js';
import { keyOf, REGISTRY_KEY } from '../redis/keys.js';
import type { Delivery } from './delivery.js';
import type { Engine } from './engine.js';

/** What Nest answers when it may not say more. */
export const INTERNAL_ERROR = { status: 'error', message: 'Internal server error' };
/** A request runs now or never, and once. */
const OPTIONS_NOT_FOR_REQUESTS = ['id', 'delay', 'debounce', 'attempts', 'backoff', 'ttl'];

/** Redis drops a subscriber that has 32 MB to read, so a larger reply waits in a key for its sender to fetch it. */
const MOST_PUBLISHED_BYTES = 8192;

/** Nest's `WritePacket`. */
export interface Reply {
  err?: unknown;
  response?: unknown;
  isDisposed?: boolean;
  /** `response` holds a serializer's output for the whole packet. */
  serialized?: boolean;
}

/** A reply as it is published. */
interface Frame extends Reply {
  id: string;
  /** Counts a request's replies from 0, so that the sender notices a lost or a repeated one. */
  sequence?: number;
  /** For the two responses that JSON cannot hold. */
  kind?: 'bytes' | 'undefined';
  /** The key that holds the whole frame, if it was too large to publish. */
  storedAt?: string;
}

interface Pending {
  /** Resolves once the frames so far have been passed on, some of which may have to be fetched first. */
  received: Promise<void>;
  receive(frame: Frame): void;
  fail(error: unknown): void;
}

/** A request is an ordinary message that names a channel. Replies are published there. */
export class Requester {
  private readonly store: string;
  private readonly channel: string;
  private readonly pending = new Map<string, Pending>();
  private readonly withdrawals = new Set<Promise<unknown>>();
  private subscribed?: Promise<void>;

  constructor(
    private readonly engine: Engine,
    private readonly timeout: number,
  ) {
    this.store = keyOf(engine.link, `paybelt:reply:${newId()}`);
    this.channel = engine.link.channel(this.store);
  }

  /** Returns the function that gives up. A request that is given up is withdrawn, or aborted if it is running. */
  request(queue: string, dataOrRecord: unknown, onReply: (reply: Reply) => void): () => void {
    const { data, options } = asRecord(dataOrRecord);
    const unfit = Object.entries(options).find(
      ([name, value]) => value != null && OPTIONS_NOT_FOR_REQUESTS.includes(name),
    );
    if (unfit) throw new TypeError(`A request takes no ${unfit[0]}`);
    const { producer } = this.engine;
    const { channel, timeout } = this;
    const id = newId();
    // The id lets this sender withdraw the request, and the ttl ends it if the sender has died.
    const record = new QueueRecord(data, { ...options, id, ttl: timeout });
    const message = encode(record, producer.maxMessageBytes, {
      extras: { reply: { channel, timeout, store: `${this.store}:${id}` } },
    });
    const pushed = this.subscribe().then(async () => {
      if (this.pending.has(id)) await producer.push(queue, { messages: [message] });
    });

    const forget = (): boolean => {
      clearTimeout(timer);
      return this.pending.delete(id);
    };
    const giveUp = (): void => {
      if (forget()) this.withdraw(queue, id, pushed);
    };
    const fail = (err: unknown): void => {
      if (!this.pending.has(id)) return;
      giveUp();
      onReply({ err });
    };
    const timer = setTimeout(
      () => fail(new ReplyTimeoutError(`"${queue}" gave no reply within ${timeout} ms`)),
      timeout,
    );
    let received = 0;
    const receive = ({ id: _id, sequence = received, kind, ...reply }: Frame): void => {
      if (!this.pending.has(id)) return;
      if (sequence !== received++)
        return fail(new QueueUnavailableError(`The replies of "${queue}" were interrupted`));
      if (reply.err || reply.isDisposed) forget();
      else timer.refresh();
      if (kind === 'bytes') reply.response = Buffer.from(reply.response as string, 'base64');
      // Nest takes an undefined last response for none, and would complete the sender's Observable empty.
      if (kind === 'undefined' && reply.isDisposed) onReply({ response: undefined });
      onReply(reply);
    };
    this.pending.set(id, { received: Promise.resolve(), receive, fail });
    pushed.catch(fail);
    return giveUp;
  }

  async close(): Promise<void> {
    for (const { fail } of this.pending.values())
      fail(new Error('The client was closed before the reply came'));
    await Promise.all(this.withdrawals);
  }

  // If this fails, the request still expires.
  private withdraw(queue: string, id: string, pushed: Promise<unknown>): void {
    const cancel = (): Promise<boolean> => this.engine.producer.cancel(queue, id, { remember: false });
    const withdrawal: Promise<unknown> = pushed
      .then(cancel, cancel)
      .catch(() => undefined)
      .finally(() => this.withdrawals.delete(withdrawal));
    this.withdrawals.add(withdrawal);
  }

  private take(frame: Frame): void {
    const pending = this.pending.get(frame.id);
    if (!pending) return;
    pending.received = pending.received
      .then(async () => pending.receive(frame.storedAt ? await this.fetch(frame.storedAt) : frame))
      .catch((error) => pending.fail(error));
  }

  private async fetch(key: string): Promise<Frame> {
    const text = await this.engine.link.run(key, (primary) => primary.send<string | null>('getdel', [key]));
    if (text === null) throw new QueueUnavailableError('Redis has lost the reply');
    return JSON.parse(text) as Frame;
  }

  private subscribe(): Promise<void> {
    const { link } = this.engine;
    if (!this.subscribed) {
      link.subscribe(REGISTRY_KEY, this.channel, (text) => this.take(JSON.parse(text) as Frame));
    }
    if (!this.subscribed || link.status !== 'connected') this.subscribed = link.connect();
    return this.subscribed.catch(() => link.connect());
  }
}

export function expectsReply({ envelope }: Delivery): boolean {
  return envelope.extras?.reply !== undefined;
}

/** Whether the sender has stopped waiting, or has already been told of a failure. */
export function isAbandoned({ envelope, claimedAt, dueAt, attempt }: Delivery): boolean {
  return attempt > 1 || claimedAt - dueAt > (envelope.extras?.reply?.timeout ?? Infinity);
}

/** Publishes the replies to one request, in order. Whatever follows the last one is dropped. */
export class Replier {
  private sequence = 0;
  private isOpen = true;
  private finished = false;
  private unsent?: Reply;
  private sending = Promise.resolve();

  constructor(
    private readonly engine: Engine,
    private readonly request: Delivery,
    private readonly report: (error: Error) => void,
    private readonly serialize: (reply: Reply) => Reply = (reply) => reply,
  ) {}

  next(response: unknown): void {
    this.add({ response });
  }

  complete(): void {
    this.finished ||= this.isOpen;
    // A single response and its end then share one call to Redis.
    if (this.isOpen && this.unsent) this.unsent.isDisposed = true;
    else this.add({ isDisposed: true });
    this.stop();
  }

  fail(error: unknown): void {
    this.finished ||= this.isOpen;
    // Nest takes a falsy error for none.
    this.add({ err: error || INTERNAL_ERROR, isDisposed: true });
    this.stop();
  }

  /** Whether the sender has been given its last reply. */
  get isFinished(): boolean {
    return this.finished;
  }

  stop(): void {
    this.isOpen = false;
  }

  flushed(): Promise<void> {
    return this.sending;
  }

  private add(reply: Reply): void {
    if (!this.isOpen) return;
    this.unsent = reply;
    this.sending = this.sending.then(async () => {
      if (this.unsent === reply) this.unsent = undefined;
      const sequence = this.sequence++;
      try {
        await this.publish(this.serialize(reply), sequence);
      } catch (error) {
        this.stop();
        this.report(new Error(`A reply could not be sent (${asError(error).name})`, { cause: error }));
        await this.publish({ err: INTERNAL_ERROR, isDisposed: true }, sequence).catch(() => undefined);
      }
    });
  }

  private async publish(reply: Reply, sequence: number): Promise<void> {
    const { link, producer } = this.engine;
    const frame: Frame = { ...reply, id: this.request.id, sequence };
    if (reply.response instanceof Uint8Array)
      Object.assign(frame, { kind: 'bytes', response: Buffer.from(reply.response).toString('base64') });
    else if ('response' in reply && reply.response === undefined) frame.kind = 'undefined';
    let text = JSON.stringify(frame);
    const bytes = reply.response instanceof Uint8Array ? reply.response.length : Buffer.byteLength(text);
    if (bytes > producer.maxMessageBytes) throw new MessageTooLargeError(bytes, producer.maxMessageBytes);
    const { channel, timeout, store } = this.request.envelope.extras!.reply!;
    if (store && bytes > MOST_PUBLISHED_BYTES) {
      const storedAt = `${store}:${sequence}`;
      await link.run(storedAt, (primary) => primary.send('set', [storedAt, text, 'PX', Math.ceil(timeout)]));
      text = JSON.stringify({ id: frame.id, storedAt });
    }
    await link.run(REGISTRY_KEY, (primary) => primary.send('publish', [channel, text]));
  }
}
