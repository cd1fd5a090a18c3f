import { DiscoveryService } from '@nestjs/core';
import { PaybeltError } from '#platform';
import type { PaymentProvider } from '../model/provider.js';

const NAME = /^[a-z][a-z0-9_]{0,31}$/;

/** Makes an injectable class that implements `PaymentProvider` a provider, in whichever module it is listed. */
export const PaymentAdapter = DiscoveryService.createDecorator<void>();

/** The payment providers of this process: those that the settings name, and the classes marked `@PaymentAdapter()`. */
export class Providers {
  constructor(
    private readonly providers: PaymentProvider[],
    private readonly discovery?: DiscoveryService,
  ) {}

  get all(): readonly PaymentProvider[] {
    return this.providers;
  }

  named(name: string): PaymentProvider | undefined {
    return this.providers.find((provider) => provider.name === name);
  }

  /** Puts another object, such as a guarded one, in the place of the provider of its name. */
  replace(provider: PaymentProvider): void {
    this.providers[this.providers.findIndex(({ name }) => name === provider.name)] = provider;
  }

  /** The adapters exist only once every module has been instantiated. */
  onModuleInit(): void {
    for (const { instance, name } of this.discovery?.getProviders({ metadataKey: PaymentAdapter.KEY }) ??
      []) {
      if (this.providers.includes(instance as PaymentProvider)) continue;
      const problem = providerProblem(instance as PaymentProvider, this.providers);
      if (problem) throw new PaybeltError(`The payment adapter ${String(name)} ${problem}`);
      this.providers.push(instance as PaymentProvider);
    }
  }
}

export function providerProblem(
  provider: PaymentProvider | undefined,
  others: readonly PaymentProvider[] = [],
): string | undefined {
  if (typeof provider?.charge !== 'function' || typeof provider.check !== 'function') {
    return 'must give an object with charge() and check(). A module gives it, or a function that makes it, as its default export';
  }
  const { name, keyLifetimeMs, reviewAfterMs = 1 } = provider;
  if (!NAME.test(name ?? '')) return 'needs a name of up to 32 lower-case letters, digits and underscores';
  if (others.some((other) => other.name === name)) return `names the provider ${name} a second time`;
  if (typeof keyLifetimeMs !== 'number' || !(keyLifetimeMs >= 0)) {
    return 'needs keyLifetimeMs, which is 0 if the provider has no idempotency keys';
  }
  if (typeof reviewAfterMs !== 'number' || !(reviewAfterMs > 0))
    return 'needs a reviewAfterMs above 0, or none';
  if (provider.checkouts?.length && !provider.cancel) return 'has checkouts, so it needs cancel() too';
  return provider.refund && !provider.checkRefund ? 'has refund(), so it needs checkRefund() too' : undefined;
}
