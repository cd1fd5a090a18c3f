import type { PaymentEvent } from './payment-event.js';
import { eventId, toView } from '../model/payment-view.js';
import { acceptedAt, type Payment } from '../model/payment.entity.js';
import { asItWas, asItWasStored } from './changeable-fields.js';
import type { EventLogEntry } from './event-log.entity.js';

export function newPaymentEvent(payment: Payment): PaymentEvent {
  const data = toView(asItWasStored(payment));
  return {
    id: eventId(payment.id, 0),
    type: `payment.${data.status}`,
    // An adopted row may have no date.
    timestamp: acceptedAt(payment)?.toJSON() ?? new Date(0).toISOString(),
    sequence: 0,
    data,
  };
}

export function changeEvent(
  { type, sequence, happened_at, data }: Omit<EventLogEntry, 'client'>,
  payment: Payment,
): PaymentEvent {
  return {
    id: eventId(payment.id, sequence),
    type: type!,
    timestamp: happened_at!.toISOString(),
    sequence,
    data: type!.startsWith('refund.')
      ? (data as unknown as PaymentEvent['data'])
      : toView(asItWas(payment, data!, happened_at!)),
  };
}
