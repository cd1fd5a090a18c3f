import type Stripe from 'stripe';
import type { Reply } from '../scenario.js';
import { newId } from '../store.js';
import { type Account, unixTime } from './account.js';
import type { IntentLife } from './intent-life.js';
import { INTENT_DATA } from './intents.js';
import type { Customer, Intent, Session } from './objects.js';
import { chargeError, mergedMetadata, metadataError, type Sent, unknownParameter } from './parameters.js';
import { badParameter, found, invalidRequest } from './reply.js';

type CreateParams = Sent<Stripe.Checkout.SessionCreateParams>;

export const CHECKOUT_PATH = '/checkout/';

/** The simulator's Checkout Sessions. As at Stripe, one has no intent until its payer submits the form. */
export class Sessions {
  constructor(
    private readonly account: Account,
    private readonly life: IntentLife,
    private readonly baseUrl: () => string,
  ) {}

  create(params: CreateParams): Reply {
    const { payment_intent_data: data = {}, ui_mode = 'hosted_page' } = params;
    const { quantity, price_data: price } = params.line_items?.[0] ?? {};
    const amount = Number(price?.unit_amount) * Number(quantity);
    const error =
      sessionError(params) ??
      unknownParameter(data, [...INTENT_DATA]) ??
      chargeError(amount, price?.currency ?? '') ??
      metadataError(mergedMetadata(data.metadata));
    if (error) return error;

    const id = newId('cs');
    const isHosted = ui_mode === 'hosted_page';
    const session: Session = {
      id,
      object: 'checkout.session',
      amount_total: amount,
      cancel_url: params.cancel_url ?? null,
      client_reference_id: params.client_reference_id ?? null,
      client_secret: isHosted ? null : newId(`${id}_secret`),
      created: unixTime(),
      currency: price!.currency,
      customer: params.customer ?? null,
      customer_creation: params.customer_creation ?? null,
      payment_intent: null,
      payment_intent_data: data as Session['payment_intent_data'],
      payment_status: 'unpaid',
      return_url: params.return_url,
      status: 'open',
      success_url: params.success_url ?? null,
      ui_mode,
      url: isHosted ? this.baseUrl() + CHECKOUT_PATH + id : null,
    };
    return found(this.account.save(session));
  }

  expire(session: Session): Reply {
    if (session.status !== 'open')
      return invalidRequest(400, '', `A session that is ${session.status} cannot be expired`);
    const intent = this.account.get('payment_intent', session.payment_intent);
    this.account.save(Object.assign(session, { status: 'expired', url: null }), 'checkout.session.expired');
    if (intent) this.life.cancel(intent, 'expired');
    return found(session);
  }

  /** The payer submits the form. A decline leaves the session open. False if it is no longer open. */
  pay(session: Session, method: string): boolean {
    if (session.status !== 'open') return false;
    const intent = this.account.get('payment_intent', session.payment_intent) ?? this.newIntent(session);
    this.life.attempt(intent, method, 'on_page');
    if (intent.status === 'requires_payment_method') return true;
    const payment_status = intent.status === 'succeeded' ? 'paid' : 'unpaid';
    this.account.save(
      Object.assign(session, { status: 'complete', payment_status, url: null }),
      'checkout.session.completed',
    );
    return true;
  }

  newCustomer(metadata: Stripe.Metadata = {}): Customer {
    return this.account.save({ id: newId('cus'), object: 'customer', created: unixTime(), metadata });
  }

  private newIntent(session: Session): Intent {
    if (session.customer_creation === 'always') session.customer = this.newCustomer().id;
    const { payment_intent_data: data, amount_total, currency, customer } = session;
    const metadata = { ...data.metadata } as Stripe.Metadata;
    const intent = this.life.newIntent({
      ...data,
      amount: amount_total!,
      currency: currency!,
      customer,
      metadata,
    });
    this.account.save(Object.assign(session, { payment_intent: intent.id }));
    return intent;
  }
}

function sessionError(params: CreateParams): Reply | undefined {
  const isHosted = (params.ui_mode ?? 'hosted_page') === 'hosted_page';
  const urls = isHosted ? (['success_url', 'cancel_url'] as const) : (['return_url'] as const);
  if (!params[urls[0]]) return badParameter('parameter_missing', `Missing ${urls[0]}`, urls[0]);
  if (params.mode !== 'payment') return badParameter('', 'The simulator has only the mode payment', 'mode');
  if (!params.line_items?.[0]?.price_data?.product_data?.name) {
    return badParameter('parameter_missing', 'A line item needs a name', 'line_items');
  }
  return unknownParameter(params, [
    ...urls,
    ...(params.customer ? (['customer'] as const) : (['customer_creation', 'customer_email'] as const)),
    'adaptive_pricing',
    'billing_address_collection',
    'client_reference_id',
    'line_items',
    'locale',
    'mode',
    'payment_intent_data',
    'ui_mode',
  ]);
}
