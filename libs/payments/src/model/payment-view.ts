import { DECORATORS } from '@nestjs/swagger';
import { CARD_NUMBER_REMOVED, hasCardNumber } from './card-number.js';
import { type DisputeView, disputeViews } from './disputes.js';
import { idDigits } from './payment-id.js';
import { capturedAmount, Payment } from './payment.entity.js';

type ShownColumns = Omit<
  Payment,
  'accepted_at' | 'key_conflict' | 'charge_started_at' | 'revision' | 'save_payment_method' | 'provider_data'
>;

/** A stored payment as the API shows it. The required fields can be null only in adopted or redacted rows. */
export type PaymentView = {
  [Column in Exclude<keyof ShownColumns, 'payment_id' | 'dispute'>]: Payment[Column] extends Date | null
    ? string | null
    : Payment[Column];
} & { payment_id: number; dispute: DisputeView | null; disputes: DisputeView[] };

/** The columns that have an `@ApiProperty`. Swagger lists them with a colon in front. */
const SHOWN_COLUMNS = (
  Reflect.getMetadata(DECORATORS.API_MODEL_PROPERTIES_ARRAY, Payment.prototype) as string[]
).map((name) => name.slice(1) as keyof Payment);

/** The payment as events, lists and exports show it. `next_action` is left out, because it holds a secret. */
export function toView(payment: Payment): PaymentView {
  const view: Record<string, unknown> = {};
  for (const column of SHOWN_COLUMNS) {
    const value = payment[column];
    // toJSON gives null for the zero dates that an adopted table may hold.
    view[column] = value instanceof Date ? value.toJSON() : value;
  }
  view.payment_id = Number(payment.payment_id);
  view.next_action = null;
  // A row that an earlier release stored may hold a card number.
  if (payment.payment_method && hasCardNumber(payment.payment_method))
    view.payment_method = CARD_NUMBER_REMOVED;
  Object.assign(view, disputeViews(payment));
  view.amount_captured = capturedAmount(payment);
  view.updated_at ??= payment.accepted_at?.toJSON() ?? view.payment_date;
  return view as unknown as PaymentView;
}

/** The payment for a client that may act on it. */
export function toViewWithSecret(payment: Payment): PaymentView {
  return { ...toView(payment), next_action: payment.next_action };
}

/** Sequence 0 is the storing of the payment. */
export function eventId(paymentId: string, sequence: number): string {
  return `evt_${idDigits(paymentId)}_${sequence}`;
}

export function parseEventId(id: string): { paymentId: string; sequence: number } | undefined {
  const parts = /^evt_([0-9a-f]{40})_(\d{1,9})$/.exec(id);
  return parts ? { paymentId: `pay_${parts[1]}`, sequence: Number(parts[2]) } : undefined;
}
