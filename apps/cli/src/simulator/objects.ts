// The fields of Stripe's objects that the simulator keeps.

interface StripeObject {
  id: string;
  amount: number;
  currency: string;
  /** In seconds since 1970. */
  created: number;
}

export interface Intent extends StripeObject {
  object: 'payment_intent';
  amount_received: number;
  automatic_payment_methods: { allow_redirects: string };
  cancellation_reason: string | null;
  capture_method: string;
  client_secret: string;
  customer: string | null;
  description: string | null;
  last_payment_error: { type: string; code: string; decline_code?: string; message: string } | null;
  livemode: false;
  metadata: Record<string, string>;
  next_action: { type: string; redirect_to_url?: { url: string; return_url: string } } | null;
  payment_method: string;
  status:
    | 'requires_confirmation'
    | 'requires_payment_method'
    | 'requires_action'
    | 'requires_capture'
    | 'processing'
    | 'succeeded'
    | 'canceled';
}

export interface Refund extends StripeObject {
  object: 'refund';
  charge: string;
  payment_intent: string;
  metadata: Record<string, string>;
  status: string;
  failure_reason?: string;
}

export interface Dispute extends StripeObject {
  object: 'dispute';
  payment_intent: string;
  reason: string;
  status: string;
}

export type AnyObject = Intent | Refund | Dispute;
