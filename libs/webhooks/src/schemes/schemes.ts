import { adyen } from './adyen.js';
import { hmac } from './configurable-hmac.js';
import { basic, none, token } from './general.js';
import { checkout, paddle, paystack, razorpay, square, stripe } from './payment-providers.js';
import { payPalScheme } from './paypal.js';
import type { BuiltInScheme, WebhookScheme } from './scheme.js';
import { bitbucket, github, gitlab, shopify, slack, woocommerce } from './services.js';
import { standard } from './standard.js';

export const BUILT_IN_SCHEMES: readonly BuiltInScheme[] = [
  standard,
  stripe,
  adyen,
  payPalScheme(),
  square,
  checkout,
  paddle,
  paystack,
  razorpay,
  shopify,
  woocommerce,
  github,
  gitlab,
  bitbucket,
  slack,
  hmac,
  token,
  basic,
  none,
];

/** All schemes by name. An application's own scheme replaces a built-in one of the same name. */
export function schemesByName(own: readonly WebhookScheme[] = []): Map<string, WebhookScheme> {
  for (const { name } of own) {
    if (!/^[a-z0-9_]{1,16}$/.test(name)) {
      throw new Error(
        `The webhook scheme "${name}" needs a name of 1 to 16 lower-case letters, digits or underscores`,
      );
    }
  }
  return new Map([...BUILT_IN_SCHEMES, ...own].map((scheme) => [scheme.name, scheme]));
}
