import { Injectable } from '@nestjs/common';
import { type EntityManager, IsNull, Not } from 'typeorm';
import { AuditEntry, Clock, Database, RedisQueueClient } from '#platform';
import { EventLogEntry } from '../events/event-log.entity.js';
import { EventLog } from '../events/event-log.js';
import { PaymentFinder } from '../reading/payment-finder.js';
import { SuspectPeriods } from '../recovery/suspect-periods.js';
import { Commits } from '../storage/commits/commits.js';
import { isReasonCode, personalFieldsOf } from '../model/payment-fields.js';
import { PaymentHooks } from '../model/payment-hooks.js';
import { Payment } from '../model/payment.entity.js';
import { TimelineRow } from '../model/timeline-row.entity.js';
import { scopeOf, rowEdits } from '../recovery/kept-copy-eraser.js';
import { CopyOverwriter } from '../storage/commits/copy-overwriter.js';
import { redactAuditRecord } from './audit-record.js';
import { idsOfPayment } from '../model/ids-of-payment.js';
import { QueuedEventEraser } from './queued-event-eraser.js';
import { eraseParkedPayment, eraseQueuedRequests } from './queued-requests.js';

/** A person or a provider wrote these fields of a timeline's entry or a refund, so they may name the payer. */
const FREE_TEXT_FIELDS = ['reason', 'message'];

/** Erases a payer from every copy of a payment. Amounts, dates, references and totals stay. */
@Injectable()
export class PaymentRedactor {
  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
    private readonly finder: PaymentFinder,
    private readonly hooks: PaymentHooks,
    private readonly eventLog: EventLog,
    private readonly queuedEvents: QueuedEventEraser,
    private readonly clock: Clock,
    private readonly commits: Commits,
    private readonly copies: CopyOverwriter,
    private readonly suspectPeriods: SuspectPeriods,
  ) {}

  /** False if it is too early or a copy may be left, and the request is to be made again later. It is safe to repeat. */
  async redact(id: string): Promise<boolean> {
    const found = await this.commits.read(() => this.finder.find(id));
    // A payment that MySQL has lost may still be sent again.
    if (!found) return !(await this.suspectPeriods.isOpen());
    const { inspector } = this.queue;
    if (found.status === 'parked') await eraseParkedPayment(inspector, id);
    if (!('payment_id' in found)) return false;
    // A charge that is sent again must be the same request, or the provider would refuse it under its key.
    const stored = await this.database.run((manager) => manager.findOneByOrFail(Payment, { id }));
    if (stored.status === 'pending' && (stored.provider_id ?? stored.provider_data) === null) return false;

    const { own } = await this.database.run((manager) => idsOfPayment(manager, stored));
    // Redis is asked first, so that a request on its way is seen there or erased in MySQL.
    const areClean = [await eraseQueuedRequests(inspector, own)];
    const { payment, audited } = await this.commits.transaction(async (manager) => {
      const payment = await redactRow(manager, id, this.clock.date(), this.commits.sequenceFloor);
      await redactHistory(manager, payment);
      const audited = await redactAuditRecord(manager, payment, own);
      for (const hook of this.hooks.all) await hook.redact?.(manager, payment);
      return { payment, audited };
    });
    await this.copies.overwrite(
      audited.map(({ id }) => id),
      rowEdits(AuditEntry, audited, ['id'], ['body']),
      scopeOf(payment, this.clock.now(), this.commits.sequenceFloor),
    );
    // While the charge is pending its payment method stays, and a later repeat erases it.
    areClean.push(personalFieldsOf(payment).length === 0);
    areClean.push(await this.queuedEvents.erase(payment));
    for (const hook of this.hooks.all) areClean.push((await hook.afterRedact?.(payment)) ?? true);
    this.eventLog.announce([id]);
    return areClean.every(Boolean);
  }
}

/** Like any change it adds an entry to the timeline, whose key refuses a change that was decided before it. */
async function redactRow(
  manager: EntityManager,
  id: string,
  now: Date,
  sequenceFloor: number,
): Promise<Payment> {
  const payment = await manager.findOneOrFail(Payment, {
    where: { id },
    lock: { mode: 'pessimistic_write' },
  });
  const { payment_id } = payment;
  const personal = personalFieldsOf(payment, { mayBeCharged: payment.status === 'pending' });
  const changes = {
    ...Object.fromEntries(personal.map((name) => [name, null])),
    ...(!payment.redacted_at && {
      redacted_at: now,
      updated_at: now,
      revision: Math.max(payment.revision, sequenceFloor) + 1,
    }),
  };
  if (changes.revision) {
    const entry = { type: 'redacted' } as const;
    await manager.insert(TimelineRow, { payment_id, revision: changes.revision, happened_at: now, entry });
  }
  if (Object.keys(changes).length > 0) await manager.update(Payment, { payment_id }, changes);
  return Object.assign(payment, changes);
}

async function redactHistory(manager: EntityManager, { payment_id }: Payment): Promise<void> {
  for (const { revision, entry } of await manager.findBy(TimelineRow, { payment_id })) {
    const erased = blanked(entry, undefined);
    if (erased) await manager.update(TimelineRow, { payment_id, revision }, { entry: erased });
  }
  for (const entry of await manager.findBy(EventLogEntry, { payment_id, data: Not(IsNull()) })) {
    const erased = blanked(entry.data!, null);
    if (erased)
      await manager.save(EventLogEntry, { position: entry.position, data: erased }, { transaction: false });
  }
}

/** A copy in which personal fields and free text are `blank`, or undefined if there is none to erase. */
function blanked<Fields extends object>(fields: Fields, blank: null | undefined): Fields | undefined {
  const freeText = Object.entries(fields)
    .filter(([name, value]) => FREE_TEXT_FIELDS.includes(name) && value !== null && !isReasonCode(value))
    .map(([name]) => name);
  const personal = [...personalFieldsOf(fields), ...freeText];
  if (personal.length === 0) return undefined;
  return { ...fields, ...Object.fromEntries(personal.map((name) => [name, blank])) };
}
