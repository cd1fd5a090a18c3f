import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { DiscoveryService } from '@nestjs/core';
import { type PaymentProvider, providerProblem, Providers, ProviderSettings } from '#payments';
import { type Environment, readSettings, SettingError, type Settings } from '#platform';
import { AccountSettings, PROVIDER_PREFIX, URL_PREFIX } from './account-settings.js';
import { payPalKind } from './paypal/settings.js';
import type { ProviderKind } from './provider-kind.js';
import { stripeKind } from './stripe/settings.js';

const KINDS = new Map<string, ProviderKind>([
  ['stripe', stripeKind],
  ['paypal', payPalKind],
]);

interface ProviderModule {
  default?: PaymentProvider | ((env: Environment) => PaymentProvider | Promise<PaymentProvider>);
}

/** The built-in providers that the settings name, and those of `PROVIDER_MODULES`. */
export async function loadProviders(settings: Settings, discovery?: DiscoveryService): Promise<Providers> {
  const { modules, timeoutMs } = readSettings(ProviderSettings, settings);
  const { accounts, urls } = readSettings(AccountSettings, settings);
  const providers: PaymentProvider[] = [];
  const add = (provider: PaymentProvider | undefined, setting: string, subject: string): void => {
    const problem = providerProblem(provider, providers);
    if (problem) throw new SettingError(setting, `${subject} ${problem}`);
    providers.push(provider!);
  };

  for (const name of urls.keys()) {
    // Left unread, the URL of a sandbox or a proxy would let calls go somewhere that nobody meant.
    if (!accounts.has(name)) {
      throw new SettingError(settingOf(URL_PREFIX, name), `${settingOf(PROVIDER_PREFIX, name)} is not set`);
    }
  }
  for (const file of modules) {
    const provider = await importProvider(file, settings.env).catch((error: Error) => {
      throw new SettingError('PROVIDER_MODULES', `${file} cannot be loaded: ${error.message}`);
    });
    add(provider, 'PROVIDER_MODULES', file);
  }
  const named = [...accounts.keys(), ...providers.map(({ name }) => name)];
  for (const kind of KINDS.values()) {
    const provider = await kind.createDefault?.(settings, timeoutMs, named);
    if (provider) providers.unshift(provider);
  }
  for (const [name, value] of accounts) {
    add(await createNamed(name, value, urls.get(name), timeoutMs), settingOf(PROVIDER_PREFIX, name), 'it');
  }
  return new Providers(providers, discovery);
}

async function createNamed(
  name: string,
  value: string,
  url: string | undefined,
  timeoutMs: number,
): Promise<PaymentProvider> {
  const readUrl = <Url>(parse: (text: string | undefined) => Url): Url => {
    try {
      return parse(url);
    } catch (error) {
      throw new SettingError(settingOf(URL_PREFIX, name), (error as Error).message);
    }
  };
  try {
    const [kindName, ...rest] = value.split(':');
    const kind = KINDS.get(kindName.trim().toLowerCase());
    if (!kind) throw new Error(`must start with ${[...KINDS.keys()].map((each) => `${each}:`).join(' or ')}`);
    return await kind.create({ name, credentials: rest.join(':').trim(), readUrl, timeoutMs });
  } catch (error) {
    if (error instanceof SettingError) throw error;
    throw new SettingError(settingOf(PROVIDER_PREFIX, name), (error as Error).message);
  }
}

/** A function is given the settings, because process.env lacks those that come from `.env`. */
async function importProvider(file: string, env: Environment): Promise<PaymentProvider | undefined> {
  const { default: exported } = (await import(pathToFileURL(resolve(file)).href)) as ProviderModule;
  return typeof exported === 'function' ? exported(env) : exported;
}

function settingOf(prefix: string, name: string): string {
  return prefix + name.toUpperCase();
}
