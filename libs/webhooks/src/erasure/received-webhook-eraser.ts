import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { type EntityManager, In, IsNull, LessThan, Not } from 'typeorm';
import { Commits, CopyOverwriter, idsOfPayment, type Payment, PaymentHooks, rowEdits } from '#payments';
import { Clock, columnSql, Database, QueueRecord, RedisQueueClient } from '#platform';
import { type RedactionRequest, REDACTIONS_QUEUE } from '#topology';
import { idBytes, WEBHOOK_ID, webhookId } from '../inbound/identity.js';
import { WebhookPublisher } from '../inbound/webhook-publisher.js';
import { type ReceivedWebhook, WebhookStore } from '../inbound/webhook-store.js';
import { TaskList } from '../storage/task-list.js';
import { Delivery, Endpoint, WebhookEvent, WebhookTask } from '../storage/entities.js';
import { eraseAnswers } from './delivery-eraser.js';
import { QueuedWebhookEraser } from './queued-webhook-eraser.js';
import { RedactedId } from './redacted-id.entity.js';
import { addRedactedIds, findRedactedPayments, idsFrom, isDistinctive } from './redacted-ids.js';
import { type ErasureState, searchWebhooks } from './webhook-search.js';

/** Webhooks from this long before a payment was accepted are searched too, in case clocks disagree. */
const SEARCH_MARGIN_MS = 86_400_000;
/** Listeners have this long to take a webhook that comes after its payer was erased. */
const TIME_FOR_LISTENERS_MS = 60_000;
/** Endpoints have this long for their first call with such a webhook, since they read it from its row. */
const TIME_FOR_ENDPOINTS_MS = 2000;
const LOOK_EVERY_MS = 50;

/**
 * Erases the received webhooks of a redacted payment. The payment's ids are noted first. Then a search finds the
 * webhooks that were stored before, and each later one is checked against the noted ids, so none falls between.
 */
@Injectable()
export class ReceivedWebhookEraser {
  constructor(
    private readonly database: Database,
    private readonly commits: Commits,
    private readonly copies: CopyOverwriter,
    private readonly queue: RedisQueueClient,
    private readonly tasks: TaskList,
    private readonly publisher: WebhookPublisher,
    private readonly queued: QueuedWebhookEraser,
    private readonly clock: Clock,
    hooks: PaymentHooks,
    store: WebhookStore,
  ) {
    store.afterStore((webhooks) => this.eraseLate(webhooks));
    tasks.workOn('erasure', (state: ErasureState) => this.step(state));
    hooks.register({ redact: startSearch, afterRedact: ({ id }) => this.finish(id) });
  }

  /** Resolves to the next state of a search, or to undefined after the last step. */
  private async step(state: ErasureState): Promise<ErasureState | undefined> {
    const { found, next } = await this.database.run((manager) => searchWebhooks(manager, state));
    await this.erase(state.payment, found);
    return next;
  }

  /** For webhooks that were just stored, since a provider goes on naming the payer after the redaction. */
  private async eraseLate(webhooks: ReceivedWebhook[]): Promise<void> {
    const redacted = await this.database.run((manager) => findRedactedPayments(manager, webhooks));
    if (redacted.size > 0) await this.untilForwarded([...redacted.values()].flat());
    for (const [payment, late] of redacted) {
      await this.erase(payment, late);
      // The repeat erases the copies that still wait then, and what the webhook has added to the payment.
      const request: RedactionRequest = { id: payment };
      await this.queue.enqueue(REDACTIONS_QUEUE, new QueueRecord(request, { delay: TIME_FOR_LISTENERS_MS }));
    }
  }

  private async untilForwarded(webhooks: ReceivedWebhook[]): Promise<void> {
    const ids = In(webhooks.map(({ id }) => idBytes(id)));
    const isUnread = async (manager: EntityManager): Promise<boolean> => {
      const last = await manager.findOne(WebhookEvent, {
        select: { seq: true },
        where: { id: ids },
        order: { seq: 'DESC' },
      });
      const behind = { webhook_topics: Not(IsNull()), webhook_cursor: LessThan(last?.seq ?? '0') };
      return manager.existsBy(Endpoint, { status: 'enabled', ...behind });
    };
    const deadline = performance.now() + TIME_FOR_ENDPOINTS_MS;
    while (performance.now() < deadline && (await this.database.run(isUnread))) await sleep(LOOK_EVERY_MS);
  }

  /** False while a search goes on, has turned up an id that needs another, or a copy may be left in Redis. */
  private async finish(payment: string): Promise<boolean> {
    const searches = await this.tasks.find('erasure');
    let isSearching = false;
    for (const task of searches.filter(({ state }) => (state as ErasureState).payment === payment)) {
      if (await this.tasks.advance(task, (state: ErasureState) => this.step(state))) isSearching = true;
    }

    const known = await this.database.run((manager) => manager.findBy(RedactedId, { payment }));
    const ids = known.map(({ id }) => id);
    const webhookIds = ids.filter((id) => WEBHOOK_ID.test(id));
    await this.eraseRows(webhookIds);
    await this.queued.discardUnstored(ids);
    const areCopiesErased = await this.queued.eraseCopies(webhookIds);
    return areCopiesErased && !isSearching && known.every(({ is_searched }) => is_searched);
  }

  private async erase(payment: string, webhooks: ReceivedWebhook[]): Promise<void> {
    if (webhooks.length === 0) return;
    await this.commits.transaction((manager) => addRedactedIds(manager, payment, webhooks.flatMap(idsFrom)));
    await this.eraseRows(webhooks.map(({ id }) => id));
  }

  /** A row stays, so that the sender's repeat of the webhook is still dropped. */
  private async eraseRows(webhookIds: string[]): Promise<void> {
    if (webhookIds.length === 0) return;
    // A provider's listener needs the body, as of a dispute that has just come.
    await this.publisher.publishCommitted();
    const where = { id: In(webhookIds.map(idBytes)), redacted_at: IsNull() };
    const erased = { body: Buffer.alloc(0), bytes: 0, query: null, redacted_at: this.clock.date() };
    await this.commits.transaction((manager) => manager.update(WebhookEvent, where, erased));
    const rows = webhookIds.map((id) => Object.assign(new WebhookEvent(), erased, { id: idBytes(id) }));
    await this.copies.overwrite(
      rows.map(({ id }) => columnSql(WebhookEvent, 'id', id)),
      rowEdits(WebhookEvent, rows, ['id'], ['body', 'query']),
    );
    await this.database.run(async (manager) => {
      await eraseAnswers(manager, await manager.findBy(Delivery, { event_id: In(webhookIds) }));
    });
  }
}

/** Notes the payment's ids, and leaves a task that searches for those that are new. */
async function startSearch(manager: EntityManager, payment: Payment): Promise<void> {
  const { own, atProvider, webhooks } = await idsOfPayment(manager, payment);
  const onTimeline = webhooks.map(({ source, delivery_id }) => webhookId(source, delivery_id));
  await addRedactedIds(manager, payment.id, [...own, ...atProvider.filter(isDistinctive), ...onTimeline]);

  const unsearched = await manager.findBy(RedactedId, { payment: payment.id, is_searched: false });
  if (unsearched.length === 0) return;
  const ids = unsearched.map(({ id }) => id);
  const since = ((payment.accepted_at ?? payment.payment_date)?.getTime() || 0) - SEARCH_MARGIN_MS;
  const state: ErasureState = { payment: payment.id, ids, since, below: String(Number.MAX_SAFE_INTEGER) };
  await manager.insert(WebhookTask, { kind: 'erasure', state });
  await manager.update(RedactedId, { payment: payment.id, id: In(ids) }, { is_searched: true });
}
