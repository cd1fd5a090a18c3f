import type { EventType } from '#topology';
import type { PaymentView } from '../model/payment-view.js';

export interface PaymentEvent<Data = PaymentView> {
  /** The same on every repeat of this event. */
  id: string;
  type: EventType;
  timestamp: string;
  /** Rises with each change of the payment, its refunds included. */
  sequence: number;
  /** The payment, or for `refund.*` the refund, as it was at that moment. */
  data: Data;
}
