import { MessageTooLargeError, ReplyTimeoutError } from '../errors.js';
import { asRecord, QueueRecord } from '../record.js';
import { encode, newId } from '../redis/envelope.js';
import { REGISTRY_KEY } from '../redis/keys.js';
import type { Delivery } from './delivery.js';
import type { Engine } from './engine.js';

/** Nest's `WritePacket`. */
export interface Reply {
  err?: unknown;
  response?: unknown;
  isDisposed?: boolean;
}

/** A request is an ordinary message that names a channel. Replies are published there, and are not stored. */
export class Requester {
  private readonly channel: string;
  private readonly pending = new Map<string, (reply: Reply) => void>();
  private subscribed?: Promise<void>;

  constructor(
    private readonly engine: Engine,
    private readonly timeout: number,
  ) {
    this.channel = engine.link.channel(`paybelt:reply:${newId()}`);
  }

  /** Returns the function that stops waiting. */
  request(queue: string, dataOrRecord: unknown, onReply: (reply: Reply) => void): () => void {
    const { data, options } = asRecord(dataOrRecord);
    if (options.id !== undefined || options.delay !== undefined)
      throw new TypeError('A request takes no id and no delay');
    // A delay of 0 has Redis stamp the message, so that its age is judged on one clock.
    const message = encode(
      new QueueRecord(data, { ...options, delay: 0 }),
      this.engine.producer.maxMessageBytes,
      {
        reply: { channel: this.channel, timeout: this.timeout },
      },
    );
    const fail = (err: unknown): void => this.pending.get(message.id)?.({ err });
    const timer = setTimeout(
      () => fail(new ReplyTimeoutError(`"${queue}" gave no reply within ${this.timeout} ms`)),
      this.timeout,
    );
    const forget = (): void => {
      clearTimeout(timer);
      this.pending.delete(message.id);
    };
    this.pending.set(message.id, (reply) => {
      if (reply.err || reply.isDisposed) forget();
      else timer.refresh();
      onReply(reply);
    });
    this.subscribe()
      .then(() => this.engine.producer.push(queue, { messages: [message] }))
      .catch(fail);
    return forget;
  }

  close(): void {
    for (const onReply of this.pending.values())
      onReply({ err: new Error('The client was closed before the reply came') });
  }

  private subscribe(): Promise<void> {
    const { link } = this.engine;
    if (!this.subscribed) {
      link.subscribe(REGISTRY_KEY, this.channel, (text) => {
        const { id, ...reply } = JSON.parse(text) as Reply & { id: string };
        this.pending.get(id)?.(reply);
      });
    }
    if (!this.subscribed || link.status !== 'connected') this.subscribed = link.connect();
    return this.subscribed.catch(() => link.connect());
  }
}

export function expectsReply({ envelope }: Delivery): boolean {
  return envelope.extras?.reply !== undefined;
}

/** Whether the requester has stopped waiting. */
export function isStale({ envelope, claimedAt, dueAt }: Delivery): boolean {
  return claimedAt - dueAt > (envelope.extras?.reply?.timeout ?? Infinity);
}

export async function sendReply(
  { link, producer }: Engine,
  { id, envelope }: Delivery,
  reply: Reply,
): Promise<void> {
  const text = JSON.stringify({ ...reply, id });
  const bytes = Buffer.byteLength(text);
  if (bytes > producer.maxMessageBytes) throw new MessageTooLargeError(bytes, producer.maxMessageBytes);
  await link.run(REGISTRY_KEY, (primary) =>
    primary.send('publish', [envelope.extras?.reply?.channel ?? '', text]),
  );
}
