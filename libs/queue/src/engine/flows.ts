import { asError, IdConflictError, PermanentError, QueueUnavailableError } from '../errors.js';
import { QueueRecord } from '../record.js';
import { Code } from '../redis/codes.js';
import { encode, reopen } from '../redis/encode.js';
import { type ChildReport, isWaiting, reportResults } from '../redis/flows.js';
import { RELAY_AFTER_MS, RELAY_QUEUE, type Shard, shardIndex } from '../redis/keys.js';
import type { RedisLink } from '../redis/link.js';
import type { Registry } from '../redis/registry.js';
import { Batcher } from './batcher.js';
import type { Delivery, QueueMessage } from './delivery.js';
import {
  type FlowNode,
  FlowPlan,
  type FlowReceipt,
  type PlannedMessage,
  routeOf,
  Stage,
} from './flow-plan.js';
import type { Producer } from './producer.js';
import { shardIndexOf } from './sharded-push.js';

const BATCH = { maxItems: 1000, maxBytes: 4 * 2 ** 20 };

type Plan = Pick<FlowPlan, 'token' | 'messages'>;
/** A plan in a relayed message's header. The elements lie one after another in its body. */
type StoredPlan = [token: string, messages: [queue: string, stage: Stage, bytes: number][]];
/** Whether the flow was enqueued, or the id that one of its children could not have. */
type Verdict = boolean | { takenId: string };

/**
 * Creates flows, and passes children's results to their parents. No script can reach several queues of a
 * Cluster, so a batch of flows is first stored in the relay queue, like a broadcast. After a crash a server
 * repeats its pushes, and each queue skips those that it has seen.
 */
export class Flows {
  private readonly plans = new Batcher<FlowPlan, Verdict>((plans) => this.create(plans), {
    ...BATCH,
    countOf: ({ messages }) => messages.length,
    bytesOf: ({ bytes }) => bytes,
  });
  private readonly reports = new Batcher<ChildReport & { shard: Shard }, boolean>(
    (reports) => reportResults(this.link, reports[0].shard, reports, this.producer.maxMessageBytes),
    { ...BATCH, bytesOf: ({ result = '' }) => result.length },
  );
  private readonly underWay = new Set<Promise<unknown>>();

  constructor(
    private readonly link: RedisLink,
    private readonly registry: Registry,
    private readonly producer: Producer,
  ) {}

  async add(root: FlowNode): Promise<FlowReceipt> {
    if (!root.children?.length)
      return { ...(await this.producer.enqueue(root.queue, root.data)), children: [] };
    const plan = new FlowPlan(root, this.producer.maxMessageBytes);
    const verdict = await this.track(this.submit(plan));
    if (typeof verdict === 'object') {
      const message = `The id "${verdict.takenId}" of a child already belongs to another message`;
      throw Object.assign(new IdConflictError(verdict.takenId, 0), { message });
    }
    return verdict ? plan.receipt : { id: plan.receipt.id, duplicate: true, children: [] };
  }

  /** Runs before a child is acknowledged, so a crash in between only repeats it. */
  async report(child: Delivery, value: unknown): Promise<void> {
    const parent = child.envelope.extras?.parent;
    if (!parent) return;
    if (!(await this.send({ parent, news: 'done', result: resultAsJson(value) }))) {
      const limit = this.producer.maxMessageBytes;
      throw new PermanentError(`The results of one parent's children may take ${limit} bytes together`);
    }
  }

  /** Resolves to whether the parent's queue took the report. */
  async send(report: ChildReport): Promise<boolean> {
    const { queue, route, id } = report.parent;
    const shard = await this.shardOf(queue, route ?? id);
    return this.reports.add({ ...report, shard }, shard.list);
  }

  /** The relay queue's listener, for a batch whose producer did not finish. */
  async resume({ id, headers, body }: QueueMessage): Promise<void> {
    let end = 0;
    const plans = (JSON.parse(headers.flows) as StoredPlan[]).map(([token, messages]) => ({
      token,
      messages: messages.map(([queue, stage, bytes]) => ({
        queue,
        stage,
        message: reopen(body.subarray(end, (end += bytes))),
      })),
    }));
    await this.push(plans, id);
  }

  async drained(): Promise<void> {
    while (this.underWay.size > 0) await Promise.allSettled(this.underWay);
  }

  /** A child whose id is known would be dropped as a duplicate, and its parent would wait for ever. */
  private async submit(plan: FlowPlan): Promise<Verdict> {
    if (plan.named.some(({ stage }) => stage !== Stage.Root)) {
      const markers = await Promise.all(
        plan.named.map(({ queue, message }) => this.producer.lookup(queue, message.id)),
      );
      const known = plan.named.find((_, index) => markers[index]);
      // If the root's id is known too, another producer has just made this same flow, which is a duplicate and no conflict.
      const [root] = plan.messages;
      if (known)
        return !(await this.producer.lookup(root.queue, root.message.id)) && { takenId: known.message.id };
    }
    // Once a batch is stored, a message that its queue refuses would hold up the relay and the other flows.
    for (const { queue, message } of plan.messages) {
      if (message.orderKey === undefined || message.group === undefined) continue;
      const { length } = await this.registry.register(queue);
      if (length > 1) shardIndexOf(message, length);
    }
    return this.plans.add(plan);
  }

  private async create(plans: Plan[]): Promise<Verdict[]> {
    const elements: Buffer[] = [];
    const stored = plans.map(({ token, messages }): StoredPlan => [
      token,
      messages.map(({ queue, stage, message }) => {
        elements.push(Buffer.from(message.element));
        return [queue, stage, elements[elements.length - 1].length];
      }),
    ]);
    const options = { delay: RELAY_AFTER_MS, headers: { flows: JSON.stringify(stored) } };
    const relayed = encode(new QueueRecord(Buffer.concat(elements), options), Infinity);
    await this.producer.push(RELAY_QUEUE, { messages: [relayed] });
    try {
      const verdicts = await this.push(plans, relayed.id);
      // If this fails, the relay finds nothing left to do.
      this.track(this.producer.cancelDelayed(RELAY_QUEUE, relayed.id)).catch(() => undefined);
      return verdicts;
    } catch (cause) {
      const message = `The flow is stored and will be completed by a server: ${asError(cause).message}`;
      throw new QueueUnavailableError(message, { cause });
    }
  }

  private async push(plans: Plan[], batchId: string): Promise<Verdict[]> {
    const roots = await this.pushStage(plans, Stage.Root, batchId);
    const verdicts: Verdict[] = await Promise.all(
      plans.map(async ({ token, messages: [root] }) => {
        if (roots.get(root) !== Code.verdict.skipped) return roots.get(root) === Code.verdict.pushed;
        // The producer pushed the roots before it crashed. If this root was taken then, it waits under the flow's token.
        const { queue, message } = root;
        return isWaiting(
          this.link,
          await this.shardOf(queue, routeOf(message) ?? message.id),
          message.id,
          token,
        );
      }),
    );
    for (const stage of [Stage.Parent, Stage.Leaf]) {
      const pushed = await this.pushStage(
        plans.filter((_, index) => verdicts[index] === true),
        stage,
        batchId,
      );
      const isTaken = (each: PlannedMessage): boolean => pushed.get(each) === Code.verdict.duplicate;
      for (const [index, { messages }] of plans.entries()) {
        const taken = messages.find(isTaken);
        if (!taken) continue;
        verdicts[index] = { takenId: taken.message.id };
        const parents = messages.filter((each) => each.stage !== Stage.Leaf && !isTaken(each));
        await Promise.all(
          parents.map(({ queue, message }) => this.producer.cancelDelayed(queue, message.id)),
        );
      }
    }
    return verdicts;
  }

  /** Resolves to the verdict of each message. */
  private async pushStage(
    plans: Plan[],
    stage: Stage,
    batchId: string,
  ): Promise<Map<PlannedMessage, string>> {
    const byQueue = new Map<string, PlannedMessage[]>();
    for (const planned of plans.flatMap(({ messages }) => messages)) {
      if (planned.stage !== stage) continue;
      if (!byQueue.get(planned.queue)?.push(planned)) byQueue.set(planned.queue, [planned]);
    }
    const verdicts = new Map<PlannedMessage, string>();
    await Promise.all(
      [...byQueue].map(async ([queue, planned]) => {
        const messages = planned.map(({ message }) => message);
        const letters = await this.producer.push(queue, {
          messages,
          once: `${RELAY_QUEUE}:${batchId}:${stage}`,
        });
        planned.forEach((each, index) => verdicts.set(each, letters[index]));
      }),
    );
    return verdicts;
  }

  private async shardOf(queue: string, route: string): Promise<Shard> {
    const shards = await this.registry.register(queue);
    return shards[shardIndex(route, shards.length)];
  }

  private track<Result>(work: Promise<Result>): Promise<Result> {
    this.underWay.add(work);
    return work.finally(() => this.underWay.delete(work));
  }
}

function resultAsJson(value: unknown): string {
  try {
    return JSON.stringify(value) ?? 'null';
  } catch (cause) {
    throw new PermanentError("A child's result must be something that JSON can hold", { cause });
  }
}
