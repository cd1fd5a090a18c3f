import { Injectable } from '@nestjs/common';
import { Between, type EntityManager, type FindOptionsWhere, In, IsNull, LessThan, Not } from 'typeorm';
import { Payment, PaymentHooks } from '#payments';
import { Database } from '#platform';
import { idBytes } from '../inbound/identity.js';
import { eventIdsOf } from '../outbound/event-body.js';
import { Attempt, Delivery, WebhookEvent, WebhookTask } from '../storage/entities.js';
import { firstRowsWithin } from './step-size.js';

const SEARCH_ROWS = 2000;
/** A shorter id of a provider's could stand in a body by chance. */
const SHORTEST_PROVIDER_ID = 10;
/** Webhooks from this long before a payment was accepted are searched too, in case clocks disagree. */
const SEARCH_MARGIN_MS = 86_400_000;

/** A search through the received webhooks, newest first, for those that name a payment. */
export interface ErasureState {
  needles: string[];
  since: number;
  below: string;
}

/** What a new webhook says about the payments that it concerns. */
export interface PaymentMentions {
  webhookId: string;
  paymentIds: string[];
  provider: string;
  providerId?: string;
}

/** Removes a redacted payer from the stored webhooks, received and sent. */
@Injectable()
export class PayerEraser {
  constructor(
    private readonly database: Database,
    hooks: PaymentHooks,
  ) {
    hooks.register({ redact: (manager, payment) => this.redact(manager, payment) });
  }

  /** Resolves to the next state, or to undefined after the last step. */
  step(state: ErasureState): Promise<ErasureState | undefined> {
    return this.database.run((manager) => search(manager, state), { timeout: 20_000 });
  }

  /** For webhooks that were just stored, since a provider goes on naming the payer after the redaction. */
  async eraseLateWebhooks(mentions: PaymentMentions[]): Promise<void> {
    const ids = mentions.flatMap(({ paymentIds }) => paymentIds);
    const where: FindOptionsWhere<Payment>[] = ids.length > 0 ? [{ id: In(ids) }] : [];
    for (const provider of new Set(mentions.map((mention) => mention.provider))) {
      const own = mentions
        .filter((mention) => mention.provider === provider)
        .flatMap(({ providerId }) => providerId ?? []);
      if (own.length > 0) where.push({ provider, provider_id: In(own) });
    }
    if (where.length === 0) return;
    await this.database.run(async (manager) => {
      const redacted = await findRedacted(manager, where);
      const late = mentions.filter(({ paymentIds, providerId }) =>
        redacted.some(({ id, provider_id }) => paymentIds.includes(id) || provider_id === providerId),
      );
      if (late.length > 0)
        await eraseWebhooks(manager, { id: In(late.map(({ webhookId }) => idBytes(webhookId))) });
    });
  }

  /** For deliveries that were just stored with a body of their own. */
  async eraseLateDeliveries(paymentIds: string[]): Promise<void> {
    await this.database.run(async (manager) => {
      for (const payment of await findRedacted(manager, [{ id: In(paymentIds) }]))
        await eraseDeliveries(manager, payment);
    });
  }

  private async redact(manager: EntityManager, payment: Payment): Promise<void> {
    await eraseDeliveries(manager, payment);
    await eraseWebhooks(manager, { payment_id: idBytes(payment.id) });

    // The index knows only the first payment id in a body. Others, and the provider's own id, take a search.
    const { id, provider_id, accepted_at, payment_date } = payment;
    const needles =
      provider_id && provider_id.length >= SHORTEST_PROVIDER_ID ? [id, `"${provider_id}"`] : [id];
    const since = ((accepted_at ?? payment_date)?.getTime() || 0) - SEARCH_MARGIN_MS;
    const state = await search(manager, { needles, since, below: String(Number.MAX_SAFE_INTEGER) });
    if (state) await manager.insert(WebhookTask, { kind: 'erasure', state });
  }
}

/** The lock makes this wait for a redaction under way, which may have searched before the new rows were there. */
async function findRedacted(manager: EntityManager, where: FindOptionsWhere<Payment>[]): Promise<Payment[]> {
  const [sql, values] = manager
    .createQueryBuilder(Payment, 'payment')
    .select(['payment_id', 'redacted_at'])
    .where(where)
    .getQueryAndParameters();
  const rows = await manager.query<Payment[]>(`${sql} LOCK IN SHARE MODE`, values);
  const redacted = rows.filter(({ redacted_at }) => redacted_at).map(({ payment_id }) => payment_id);
  return redacted.length > 0 ? manager.findBy(Payment, { payment_id: In(redacted) }) : [];
}

async function search(manager: EntityManager, state: ErasureState): Promise<ErasureState | undefined> {
  const newest = await manager.find(WebhookEvent, {
    select: { seq: true, bytes: true, received_at: true },
    where: { seq: LessThan(state.below) },
    order: { seq: 'DESC' },
    take: SEARCH_ROWS,
  });
  const rows = firstRowsWithin(newest);
  const oldest = rows.at(-1);
  if (!oldest) return undefined;
  const matches = state.needles.map((_, n) => `LOCATE(:needle${n}, body) OR LOCATE(:needle${n}, query)`);
  const found = await manager
    .createQueryBuilder(WebhookEvent, 'webhook')
    .select('webhook.seq')
    .where({ seq: Between(oldest.seq, rows[0].seq) })
    .andWhere(
      `(${matches.join(' OR ')})`,
      Object.fromEntries(state.needles.map((text, n) => [`needle${n}`, text])),
    )
    .getMany();
  if (found.length > 0) await eraseWebhooks(manager, { seq: In(found.map(({ seq }) => seq)) });
  const isLast =
    (rows.length === newest.length && rows.length < SEARCH_ROWS) ||
    rows[0].received_at.getTime() < state.since;
  return isLast ? undefined : { ...state, below: oldest.seq };
}

/** The row stays, so that the sender's repeat of the webhook is still dropped. */
async function eraseWebhooks(manager: EntityManager, where: FindOptionsWhere<WebhookEvent>): Promise<void> {
  const erased = { body: Buffer.alloc(0), bytes: 0, query: null, redacted_at: new Date() };
  await manager.update(WebhookEvent, { ...where, redacted_at: IsNull() }, erased);
}

async function eraseDeliveries(manager: EntityManager, payment: Payment): Promise<void> {
  const deliveries = await manager.findBy(Delivery, { event_id: eventIdsOf(payment.id) });
  if (deliveries.length === 0) return;
  // A receiver's refusal often quotes what it was sent.
  const attempts = { delivery: In(deliveries.map(({ seq }) => seq)), response: Not(IsNull()) };
  await manager.update(Attempt, attempts, { response: null });

  // Only the first release stored the events' bodies.
  for (const { seq, body } of deliveries.filter((delivery) => delivery.body)) {
    const event = JSON.parse(body) as { data: object };
    event.data = { ...event.data, first_name: null, last_name: null, metadata: null };
    await manager.update(Delivery, { seq }, { body: JSON.stringify(event) });
  }
}
