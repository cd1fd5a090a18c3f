import { readSettings, Setting, type Settings } from '#platform';
import { StripeProvider } from './stripe-provider.js';

class StripeSettings {
  @Setting('STRIPE_SECRET_KEY', asSecretKey)
  readonly secretKey?: string;

  @Setting('STRIPE_API_URL', asApiUrl)
  readonly apiUrl?: URL;
}

/** Stripe is a provider only if it has a key. */
export function stripeFromSettings(settings: Settings, timeoutMs: number): StripeProvider | undefined {
  const { secretKey, apiUrl } = readSettings(StripeSettings, settings);
  return secretKey ? new StripeProvider({ secretKey, apiUrl, timeoutMs }) : undefined;
}

function asSecretKey(text: string): string {
  if (text.startsWith('pk_')) throw new Error('must be a secret key, not a publishable one');
  return text;
}

function asApiUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.pathname !== '/') {
    throw new Error('must be an http or https URL without a path, such as https://api.stripe.com');
  }
  return url;
}
