import type Stripe from 'stripe';
import type { Charge, ChargeRequest, PaymentProvider } from '#payments';
import { validateAmount } from './amounts.js';
import { metadataOfCharge } from './objects.js';

// Translates a charge into the parameters of Stripe's requests.

/** Which request each of the `provider_options` goes to. A checkout has no confirmation of ours, and a charge no session. */
const OPTIONS = {
  description: 'intent',
  receipt_email: 'intent',
  shipping: 'intent',
  statement_descriptor: 'intent',
  statement_descriptor_suffix: 'intent',
  mandate: 'confirmation',
  mandate_data: 'confirmation',
  billing_address_collection: 'session',
  customer_email: 'session',
  locale: 'session',
} as const;
const OBJECT_OPTIONS = ['shipping', 'mandate_data'];

type OptionName = keyof typeof OPTIONS;

export const OPTION_NAMES = Object.keys(OPTIONS);

interface Payer {
  customer?: string;
  method: string;
  isToken: boolean;
}

/** Stripe charges a saved payment method only together with its customer, so one is written `cus_…/pm_…`. */
export function payerOf({ paymentMethod = '', customer }: ChargeRequest): Payer {
  const [, owner = customer, method = paymentMethod] = /^(cus_\w+)\/(.+)$/.exec(paymentMethod) ?? [];
  return { customer: owner, method, isToken: method.startsWith('ctoken_') };
}

export const validateCharge: NonNullable<PaymentProvider['validate']> = (charge) => {
  if (charge.customer && payerOf(charge).customer !== charge.customer) {
    return { field: 'customer', problem: 'is not the customer that payment_method names' };
  }
  for (const [name, value] of Object.entries(charge.options ?? {})) {
    const problem = optionProblem(name as OptionName, value, charge);
    if (problem) return { field: 'provider_options', problem: `has ${name}, which ${problem}` };
  }
  return validateAmount(charge);
};

export function intentParams(
  charge: Charge,
  amount: number,
  customer?: string,
): Stripe.PaymentIntentCreateParams {
  const { method, isToken } = payerOf(charge);
  // Forbidding redirects also forbids saved wallets such as PayPal, although they do not redirect off-session.
  const allow_redirects = charge.returnUrl || isOffSession(charge) ? 'always' : 'never';
  return {
    amount,
    currency: charge.currency.toLowerCase(),
    customer,
    payment_method: isToken ? undefined : method,
    automatic_payment_methods: { enabled: true, allow_redirects },
    ...intentData(charge),
  };
}

export function confirmParams(charge: Charge): Stripe.PaymentIntentConfirmParams {
  const { method, isToken } = payerOf(charge);
  return {
    confirmation_token: isToken ? method : undefined,
    return_url: charge.returnUrl ?? undefined,
    off_session: isOffSession(charge) || undefined,
    ...optionsFor('confirmation', charge),
    ...expansionFor(charge),
  };
}

export function sessionParams(charge: Charge, amount: number): Stripe.Checkout.SessionCreateParams {
  const payment_intent_data = intentData(charge);
  const price_data = {
    currency: charge.currency.toLowerCase(),
    unit_amount: amount,
    product_data: { name: payment_intent_data.description },
  };
  return {
    mode: 'payment',
    ...(charge.checkout === 'hosted'
      ? { ui_mode: 'hosted_page', success_url: charge.returnUrl!, cancel_url: charge.cancelUrl }
      : { ui_mode: 'embedded_page', return_url: charge.returnUrl! }),
    line_items: [{ quantity: 1, price_data }],
    // The dashboard can turn this on for a whole account, and the payer would then pay in another currency.
    adaptive_pricing: { enabled: false },
    client_reference_id: charge.id,
    customer: charge.customer,
    customer_creation: charge.savePaymentMethod && !charge.customer ? 'always' : undefined,
    payment_intent_data,
    ...optionsFor('session', charge),
  };
}

/** Only the intent's charge names every kind of saved method. */
export function expansionFor({ savePaymentMethod }: Pick<Charge, 'savePaymentMethod'>): {
  expand?: string[];
} {
  return savePaymentMethod ? { expand: ['latest_charge'] } : {};
}

function intentData(charge: Charge): {
  description: string;
  metadata: Record<string, string>;
  capture_method?: 'manual';
  setup_future_usage?: 'off_session';
} {
  return {
    capture_method: charge.capture === 'manual' ? 'manual' : undefined,
    setup_future_usage: charge.savePaymentMethod ? 'off_session' : undefined,
    description: charge.reference,
    metadata: metadataOfCharge(charge),
    ...optionsFor('intent', charge),
  };
}

/** A payer who gives a new method or accepts a mandate is present, with or without a `return_url`. */
function isOffSession(charge: Charge): boolean {
  const { customer, isToken } = payerOf(charge);
  const isPresent = charge.returnUrl || isToken || charge.savePaymentMethod || charge.options?.mandate_data;
  return customer !== undefined && !isPresent;
}

function optionsFor(request: (typeof OPTIONS)[OptionName], { options = {} }: Charge): object {
  return Object.fromEntries(
    Object.entries(options).filter(([name]) => OPTIONS[name as OptionName] === request),
  );
}

function optionProblem(
  name: OptionName,
  value: unknown,
  { checkout, customer }: ChargeRequest,
): string | undefined {
  if (OPTIONS[name] === 'session' && !checkout) return 'needs a checkout';
  if (OPTIONS[name] === 'confirmation' && checkout) return 'does not go with a checkout';
  if (name === 'customer_email' && customer) return 'does not go with a customer';
  if (!OBJECT_OPTIONS.includes(name))
    return typeof value === 'string' && value !== '' ? undefined : 'must be text';
  return typeof value === 'object' && value !== null && !Array.isArray(value)
    ? undefined
    : 'must be an object';
}
