import { adyen } from './adyen.js';
import { textField } from './json-fields.js';
import { github, paddle, paystack, razorpay, shopify, slack, stripe } from './providers.js';
import type { Scheme } from './scheme.js';
import { standard } from './standard.js';

const none: Scheme = {
  key: () => Buffer.alloc(0),
  verify: ({ body }) => [
    { type: textField(body, 'type') ?? textField(body, 'event_type') ?? textField(body, 'event') },
  ],
  sign: ({ body }) => ({ headers: {}, body }),
  sample: (_id, type) => ({ type, data: {} }),
};

export const SCHEMES = { standard, stripe, github, shopify, slack, paystack, razorpay, adyen, paddle, none };
export type SchemeName = keyof typeof SCHEMES;
export const SCHEME_NAMES = Object.keys(SCHEMES) as SchemeName[];

export function asSchemeName(text: string): SchemeName | undefined {
  return SCHEME_NAMES.find((name) => name === text.trim().toLowerCase());
}
