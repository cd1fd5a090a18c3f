import { MAX_DELAY_MS } from '../options.js';
import { asRecord, checkLabel, QueueRecord } from '../record.js';
import { encode, type Outgoing } from '../redis/encode.js';
import { newId } from '../redis/message-id.js';
import type { ParentLink } from '../redis/flow-children.js';
import { checkQueueName } from '../redis/keys.js';

const MAX_MESSAGES = 100_000;
const MAX_BYTES = 64 * 2 ** 20;
/** With these, a message could vanish or be refused on its own, and its parent would wait for ever. */
const OPTIONS_NOT_FOR_FLOWS = ['fingerprint', 'debounce', 'ttl'];

export interface FlowNode {
  queue: string;
  /** A payload or a `QueueRecord`. */
  data: unknown;
  children?: FlowNode[];
}

export interface FlowReceipt {
  id: string;
  /** The root's id was already known, and nothing was enqueued. */
  duplicate: boolean;
  children: FlowReceipt[];
}

/** Parents are pushed before their children, so that no child can finish before its parent exists. */
export enum Stage {
  Root,
  Parent,
  Leaf,
}

export interface PlannedMessage {
  queue: string;
  stage: Stage;
  message: Outgoing;
}

/** A flow's encoded messages, the root first. All are tracked, so that each has a job until it ends. */
export class FlowPlan {
  /** Tells this flow from an earlier or later one that uses the same ids. */
  readonly token = newId();
  readonly messages: PlannedMessage[] = [];
  /** Those whose ids the caller chose. */
  readonly named: PlannedMessage[] = [];
  readonly receipt: FlowReceipt;
  bytes = 0;
  private readonly names = new Set<string>();

  constructor(
    root: FlowNode,
    private readonly maxMessageBytes: number,
  ) {
    this.receipt = this.add(root, idOf(root));
  }

  private add({ queue, data, children = [] }: FlowNode, id: string, parent?: ParentLink): FlowReceipt {
    checkQueueName(queue);
    const { data: payload, options } = asRecord(data);
    const isParent = children.length > 0;
    for (const [name, value] of Object.entries(options)) {
      if (value != null && (OPTIONS_NOT_FOR_FLOWS.includes(name) || (isParent && name === 'delay')))
        throw new TypeError(`A ${isParent ? 'parent' : 'child'} in a flow takes no ${name}`);
    }
    const childIds = children.map(idOf);
    const waiting = isParent ? { awaits: this.token, children: idsByQueue(children, childIds) } : {};
    const message = encode(
      new QueueRecord(payload, isParent ? { ...options, delay: MAX_DELAY_MS } : options),
      this.maxMessageBytes,
      { extras: { ...waiting, parent }, track: true, generatedId: id },
    );
    const planned = { queue, message, stage: !parent ? Stage.Root : isParent ? Stage.Parent : Stage.Leaf };
    this.messages.push(planned);
    this.bytes += message.bytes;
    if (this.messages.length > MAX_MESSAGES || this.bytes > MAX_BYTES)
      throw new RangeError(`A flow has at most ${MAX_MESSAGES} messages and ${MAX_BYTES} bytes`);
    if (options.id != null) this.name(planned);

    const link = { queue, id, route: routeOf(message), token: this.token, count: children.length };
    return {
      id,
      duplicate: false,
      children: children.map((child, index) => this.add(child, childIds[index], { ...link, index })),
    };
  }

  private name(planned: PlannedMessage): void {
    const name = JSON.stringify([planned.queue, planned.message.id]);
    if (this.names.has(name))
      throw new TypeError(`A flow has the id "${planned.message.id}" twice in one queue`);
    this.names.add(name);
    this.named.push(planned);
  }
}

function idOf({ data }: FlowNode): string {
  const id = asRecord(data).options?.id;
  return id == null ? newId() : checkLabel('id', id);
}

function idsByQueue(children: FlowNode[], ids: string[]): [string, string[]][] {
  const byQueue = new Map<string, string[]>();
  children.forEach(
    ({ queue }, index) => byQueue.get(queue)?.push(ids[index]) ?? byQueue.set(queue, [ids[index]]),
  );
  return [...byQueue];
}

/** What chooses a message's shard in place of its id. */
export function routeOf({ orderKey, group }: Outgoing): string | undefined {
  return orderKey ?? group;
}
