import type Stripe from 'stripe';

// The fields of Stripe's objects that the simulator keeps. The types are the SDK's, so a field that Stripe renames
// stops the build. A related object is kept as its id.

type Fields<Whole, Key extends keyof Whole, Related extends keyof Whole = never> = Pick<Whole, Key> & {
  [Name in Related]: Extract<Whole[Name], string | null | undefined>;
};
type Common = 'id' | 'object' | 'created';
type WithAmount = Common | 'amount' | 'currency';

export type Intent = Fields<
  Stripe.PaymentIntent,
  | WithAmount
  | 'amount_received'
  | 'automatic_payment_methods'
  | 'cancellation_reason'
  | 'capture_method'
  | 'client_secret'
  | 'description'
  | 'last_payment_error'
  | 'livemode'
  | 'metadata'
  | 'next_action'
  | 'receipt_email'
  | 'setup_future_usage'
  | 'statement_descriptor_suffix'
  | 'status',
  'customer' | 'latest_charge' | 'payment_method'
>;

export type Charge = Fields<
  Stripe.Charge,
  WithAmount | 'metadata',
  'balance_transaction' | 'payment_intent'
> & {
  payment_method_details: { ideal?: Pick<Stripe.Charge.PaymentMethodDetails.Ideal, 'generated_sepa_debit'> };
};

export type Session = Fields<
  Stripe.Checkout.Session,
  | Common
  | 'amount_total'
  | 'cancel_url'
  | 'client_reference_id'
  | 'client_secret'
  | 'currency'
  | 'customer_creation'
  | 'payment_status'
  | 'return_url'
  | 'status'
  | 'success_url'
  | 'ui_mode'
  | 'url',
  'customer' | 'payment_intent'
> & {
  /** Stripe keeps this too, and does not show it. */
  payment_intent_data: Stripe.Checkout.SessionCreateParams.PaymentIntentData;
};

export type Refund = Fields<
  Stripe.Refund,
  WithAmount | 'failure_reason' | 'status',
  'balance_transaction' | 'charge' | 'payment_intent'
> & { metadata: Stripe.Metadata; failure_balance_transaction?: string };

export type Dispute = Fields<Stripe.Dispute, WithAmount | 'reason' | 'status', 'payment_intent'> & {
  balance_transactions: Transaction[];
};

export type Transaction = Fields<
  Stripe.BalanceTransaction,
  WithAmount | 'fee' | 'net' | 'reporting_category' | 'type',
  'source'
> & {
  /** Stripe keeps this too, and only filters by it. */
  payout?: string;
};

export type Payout = Fields<Stripe.Payout, WithAmount | 'arrival_date' | 'reconciliation_status' | 'status'>;

export type Customer = Fields<Stripe.Customer, Common | 'metadata'>;

export type AnyObject = Intent | Charge | Session | Refund | Dispute | Transaction | Payout | Customer;

export type EventType = Stripe.Event['type'];
