import type { PaymentProvider } from '#payments';
import { readSettings, Setting, SettingError } from '#platform';
import { asApiUrl, type ProviderKind } from '../provider-kind.js';
import type { StripeOptions } from './stripe-provider.js';

class StripeSettings {
  @Setting('STRIPE_SECRET_KEY', asSecretKey)
  readonly secretKey?: string;

  @Setting('STRIPE_API_URL', asApiUrl)
  readonly apiUrl?: URL;
}

export const stripeKind: ProviderKind = {
  create({ name, credentials, readUrl, timeoutMs }) {
    const apiUrl = readUrl((text) => (text === undefined ? undefined : asApiUrl(text)));
    return load({ name, secretKey: asSecretKey(credentials), apiUrl, timeoutMs });
  },

  async createDefault(settings, timeoutMs, named) {
    const { secretKey, apiUrl } = readSettings(StripeSettings, settings);
    if (secretKey === undefined) return undefined;
    if (named.includes('stripe')) {
      throw new SettingError('STRIPE_SECRET_KEY', 'another setting names the provider stripe a second time');
    }
    return load({ secretKey, apiUrl, timeoutMs, allSourcesBut: named });
  },
};

async function load(options: StripeOptions): Promise<PaymentProvider> {
  const { StripeProvider } = await import('./stripe-provider.js');
  return new StripeProvider(options);
}

function asSecretKey(text: string): string {
  if (text.startsWith('pk_')) throw new Error('must be a secret key, not a publishable one');
  if (text === '' || text.startsWith('whsec_')) throw new Error('must be a secret key, such as sk_test_…');
  return text;
}
