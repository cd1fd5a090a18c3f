import { newId } from '../store.js';
import { type Account, scriptOf, unixTime } from './account.js';
import { openDispute } from './disputes.js';
import type { Charge, EventType, Intent, Session } from './objects.js';
import { newRefund } from './refunds.js';
import type { Result } from './scripts.js';

const DECLINE: Intent['last_payment_error'] = {
  type: 'card_error',
  code: 'card_declined',
  decline_code: 'generic_decline',
  message: 'Your card was declined.',
};
const NOT_AUTHENTICATED: Intent['last_payment_error'] = {
  type: 'card_error',
  code: 'authentication_required',
  message: 'This card needs its holder to authenticate.',
};

const EVENTS: Record<string, EventType> = {
  requires_payment_method: 'payment_intent.payment_failed',
  requires_action: 'payment_intent.requires_action',
  requires_capture: 'payment_intent.amount_capturable_updated',
  processing: 'payment_intent.processing',
  succeeded: 'payment_intent.succeeded',
  canceled: 'payment_intent.canceled',
};

export const AUTHENTICATION_PATH = '/authenticate/';

/** `on_page` is a payer on a Checkout page, who passes any redirect there. */
type Payer = 'absent' | 'on_page' | { returnUrl?: string };

/** Moves the simulator's PaymentIntents, each by the script of its payment method. */
export class IntentLife {
  constructor(
    private readonly account: Account,
    private readonly baseUrl: () => string,
  ) {
    for (const intent of account.all('payment_intent')) this.scheduleLater(intent);
  }

  newIntent(
    fields: Pick<Intent, 'amount' | 'currency' | 'metadata'> &
      Partial<
        Pick<
          Intent,
          | 'capture_method'
          | 'customer'
          | 'description'
          | 'receipt_email'
          | 'setup_future_usage'
          | 'statement_descriptor_suffix'
        >
      >,
    method?: string,
  ): Intent {
    const id = newId('pi');
    return {
      id,
      object: 'payment_intent',
      amount: fields.amount,
      amount_received: 0,
      automatic_payment_methods: null,
      cancellation_reason: null,
      capture_method: fields.capture_method ?? 'automatic',
      client_secret: newId(`${id}_secret`),
      created: unixTime(),
      currency: fields.currency,
      customer: fields.customer ?? null,
      description: fields.description ?? null,
      last_payment_error: null,
      latest_charge: null,
      livemode: this.account.options.livemode,
      metadata: fields.metadata,
      next_action: null,
      payment_method: method ?? null,
      receipt_email: fields.receipt_email ?? null,
      setup_future_usage: fields.setup_future_usage ?? null,
      statement_descriptor_suffix: fields.statement_descriptor_suffix ?? null,
      status: method ? 'requires_confirmation' : 'requires_payment_method',
    };
  }

  attempt(intent: Intent, method: string, payer: Payer): void {
    intent.payment_method = method;
    const { result, redirects } = scriptOf(intent);
    if (typeof payer === 'object' && (redirects || result === 'authenticate'))
      this.askPayer(intent, payer.returnUrl);
    else if (result === 'authenticate' && payer === 'absent') this.decline(intent, NOT_AUTHENTICATED);
    else this.settle(intent, result);
    this.scheduleLater(intent);
  }

  /** What the payer does in the browser: 3-D Secure, or another card. False if the intent no longer allows it. */
  authenticate(intent: Intent, succeeds: boolean): boolean {
    if (intent.status !== 'requires_action' && intent.status !== 'requires_payment_method') return false;
    if (succeeds) this.settle(intent, 'paid');
    else this.decline(intent, NOT_AUTHENTICATED);
    return true;
  }

  receive(intent: Intent, amount: number): void {
    const charge = this.account.get('charge', intent.latest_charge) ?? this.newCharge(intent);
    const booked = this.account.listsReleasesAsRefunds ? intent.amount : amount;
    const { currency } = intent;
    const fee = Math.min(Math.round(amount * 0.029) + 30, amount);
    const transaction = this.account.book(
      { type: 'charge', reporting_category: 'charge', amount: booked, currency, source: charge.id },
      fee,
    );
    this.account.save(Object.assign(charge, { balance_transaction: transaction.id }));
    this.move(intent, 'succeeded', { amount_received: amount });
    if (booked > amount)
      this.account.save(
        newRefund(this.account, intent, booked - amount, 'partial_capture_reversal'),
        'refund.created',
      );
    const { disputes = [] } = scriptOf(intent);
    for (const status of disputes)
      openDispute(this.account, intent, Math.floor(amount / disputes.length), status);
  }

  cancel(intent: Intent, reason: Intent['cancellation_reason']): void {
    const isReleased = intent.status === 'requires_capture' && this.account.listsReleasesAsRefunds;
    this.move(intent, 'canceled', { cancellation_reason: reason });
    if (isReleased) this.account.save(newRefund(this.account, intent, intent.amount, null), 'refund.created');
  }

  sessionOf({ id, metadata }: Intent): Session | undefined {
    return this.account
      .all('checkout.session', metadata.paybelt_id)
      .find(({ payment_intent }) => payment_intent === id);
  }

  private settle(intent: Intent, result: Result): void {
    this.newCharge(intent);
    if (result === 'declined') this.decline(intent, DECLINE);
    else if (result === 'processing') this.move(intent, 'processing');
    else if (intent.capture_method === 'manual') this.move(intent, 'requires_capture');
    else this.receive(intent, intent.amount);
  }

  private newCharge(intent: Intent): Charge {
    const { id: payment_intent, amount, currency, metadata } = intent;
    const generated_sepa_debit = intent.setup_future_usage && scriptOf(intent).savedAs;
    intent.latest_charge = newId('ch');
    return this.account.save({
      id: intent.latest_charge,
      object: 'charge',
      created: unixTime(),
      ...{ amount, currency, metadata, payment_intent },
      balance_transaction: null,
      payment_method_details: generated_sepa_debit ? { ideal: { generated_sepa_debit } } : {},
    });
  }

  private decline(intent: Intent, error: Intent['last_payment_error']): void {
    this.move(intent, 'requires_payment_method', { last_payment_error: error });
  }

  private askPayer(intent: Intent, return_url: string | undefined): void {
    const url = this.baseUrl() + AUTHENTICATION_PATH + intent.id;
    const next_action = return_url
      ? { type: 'redirect_to_url', redirect_to_url: { url, return_url } }
      : { type: 'use_stripe_sdk' };
    this.move(intent, 'requires_action', { next_action });
  }

  private move(intent: Intent, status: Intent['status'], fields: Partial<Intent> = {}): void {
    Object.assign(intent, { status, last_payment_error: null, next_action: null }, fields);
    this.account.save(intent, EVENTS[status as string]);
  }

  private scheduleLater(intent: Intent): void {
    const { later } = scriptOf(intent);
    const isWaiting = (): boolean =>
      intent.status === 'processing' || (intent.status === 'requires_payment_method' && later === 'paid');
    if (later && isWaiting()) this.account.scenario.later(() => isWaiting() && this.settle(intent, later));
  }
}
