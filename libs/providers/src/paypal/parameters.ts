import type { Charge, PaymentProvider } from '#payments';
import { CURRENCIES } from './amounts.js';
import type { Amount, Order, OrderRequest } from './objects.js';

const UNIT_OPTIONS = ['description', 'soft_descriptor'];
const PAGE_OPTIONS = ['brand_name', 'landing_page', 'locale', 'shipping_preference'];

/** Tells an `order_ref` from the reference `default`, which PayPal gives to a purchase that has none. */
const ORDER_PREFIX = '#';

export const OPTION_NAMES = [...UNIT_OPTIONS, ...PAGE_OPTIONS];

export const validateCharge: NonNullable<PaymentProvider['validate']> = ({
  currency,
  checkout,
  options = {},
}) => {
  if (!checkout) return { field: 'checkout', problem: 'is required: PayPal takes no payment_method' };
  if (!CURRENCIES.includes(currency)) return { field: 'currency', problem: 'is not one that PayPal takes' };
  const name = Object.keys(options).find((key) => typeof options[key] !== 'string' || options[key] === '');
  return name === undefined
    ? undefined
    : { field: 'provider_options', problem: `has ${name}, which must be text` };
};

export function orderRequest(charge: Charge, amount: Amount): OrderRequest {
  const options = (names: string[]): object =>
    Object.fromEntries(Object.entries(charge.options ?? {}).filter(([name]) => names.includes(name)));
  const experience_context = {
    return_url: charge.returnUrl!,
    cancel_url: charge.cancelUrl ?? charge.returnUrl!,
    user_action: 'PAY_NOW',
    shipping_preference: 'NO_SHIPPING',
    ...options(PAGE_OPTIONS),
  };
  return {
    intent: charge.capture === 'manual' ? 'AUTHORIZE' : 'CAPTURE',
    // PayPal pays an invoice only once, so even a second order for the payment cannot be captured too.
    purchase_units: [
      {
        amount,
        reference_id: charge.orderRef && ORDER_PREFIX + charge.orderRef,
        custom_id: charge.id,
        invoice_id: charge.id,
        description: charge.reference,
        ...options(UNIT_OPTIONS),
      },
    ],
    payment_source: { paypal: { experience_context } },
  };
}

export function orderRefOf({ purchase_units }: Order): string | undefined {
  const reference = purchase_units?.[0]?.reference_id;
  return reference?.startsWith(ORDER_PREFIX) ? reference.slice(ORDER_PREFIX.length) : undefined;
}
