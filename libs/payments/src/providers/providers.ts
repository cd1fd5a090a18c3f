import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { FactoryProvider } from '@nestjs/common';
import { type Environment, SettingError, Settings } from '#platform';
import type { PaymentProvider } from './provider.js';
import { StripeProvider } from './stripe-provider.js';

const NAME = /^[a-z][a-z0-9_]{0,31}$/;

interface ProviderModule {
  default?: PaymentProvider | ((env: Environment) => PaymentProvider | Promise<PaymentProvider>);
}

/** The payment providers that the settings name. */
export class Providers {
  constructor(readonly all: readonly PaymentProvider[]) {}

  named(name: string): PaymentProvider | undefined {
    return this.all.find((provider) => provider.name === name);
  }
}

export const providersFromSettings: FactoryProvider<Providers> = {
  provide: Providers,
  inject: [Settings],
  useFactory: loadProviders,
};

export function providerTimeout(settings: Settings): number {
  return settings.integer('PROVIDER_TIMEOUT_MS', { default: 10_000, max: 600_000 });
}

async function loadProviders(settings: Settings): Promise<Providers> {
  const providers: PaymentProvider[] = [];
  const secretKey = settings.parse('STRIPE_SECRET_KEY', parseStripeKey);
  const apiUrl = settings.parse('STRIPE_API_URL', parseApiUrl);
  if (secretKey)
    providers.push(new StripeProvider({ secretKey, apiUrl, timeoutMs: providerTimeout(settings) }));
  for (const file of settings.list('PROVIDER_MODULES')) {
    const provider = await importProvider(file, settings.env);
    if (providers.some(({ name }) => name === provider.name)) {
      throw new SettingError('PROVIDER_MODULES', `names the provider ${provider.name} twice`);
    }
    providers.push(provider);
  }
  return new Providers(providers);
}

function parseStripeKey(text: string): string {
  if (text.startsWith('pk_')) throw new Error('must be a secret key, not a publishable one');
  return text;
}

function parseApiUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.pathname !== '/') {
    throw new Error('must be an http or https URL without a path, such as https://api.stripe.com');
  }
  return url;
}

async function importProvider(file: string, env: Environment): Promise<PaymentProvider> {
  const refuse = (problem: string): SettingError =>
    new SettingError('PROVIDER_MODULES', `${file} ${problem}`);
  // A function gets the settings, since process.env lacks those that come from `.env`.
  const provider = await import(pathToFileURL(resolve(file)).href)
    .then(({ default: exported }: ProviderModule) =>
      typeof exported === 'function' ? exported(env) : exported,
    )
    .catch((error: Error) => {
      throw refuse(`cannot be loaded: ${error.message}`);
    });
  if (typeof provider?.charge !== 'function' || typeof provider.check !== 'function') {
    throw refuse('must export by default an object with charge() and check(), or a function that makes one');
  }
  if (!NAME.test(provider.name ?? '')) {
    throw refuse('needs a name of up to 32 lower-case letters, digits and underscores');
  }
  if (typeof provider.keyLifetimeMs !== 'number' || !(provider.keyLifetimeMs >= 0)) {
    throw refuse('needs keyLifetimeMs, which is 0 if the provider has no idempotency keys');
  }
  return provider;
}
