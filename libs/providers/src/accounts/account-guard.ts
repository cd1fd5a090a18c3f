import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, type OnModuleInit } from '@nestjs/common';
import {
  type PaymentProvider,
  type ProviderAnswer,
  ProviderError,
  Providers,
  ProviderSettings,
} from '#payments';
import { Database } from '#platform';
import { verifyAccount, WrongAccountError } from './remembered-account.js';
import { withMembers } from './with-members.js';

/** A provider that is down must not keep a processor from storing payments. */
const START_PATIENCE_MS = 3000;

const ANSWERING = ['charge', 'check', 'complete', 'capture', 'cancel', 'refund', 'checkRefund'] as const;
const READING = ['parseWebhook', 'listRefunds', 'findSentWith'] as const;
const LISTING = ['list', 'listFees', 'listPayouts'] as const;

type Member<Result> = (...args: unknown[]) => Result;

/**
 * Keeps a processor from using credentials of another account or mode. It refuses to start with them. If it cannot
 * tell at the start, each call first tries again, and is turned away until the credentials are known to be right.
 */
@Injectable()
export class AccountGuard implements OnModuleInit {
  constructor(
    private readonly providers: Providers,
    private readonly database: Database,
    private readonly settings: ProviderSettings,
  ) {}

  async onModuleInit(): Promise<void> {
    await Promise.all(this.providers.all.map((provider) => this.guard(provider)));
  }

  private async guard(provider: PaymentProvider): Promise<void> {
    if (provider.livemode === undefined && !provider.account) return;
    let verification: Promise<void> | undefined;
    const verified = (): Promise<void> =>
      (verification ??= verifyAccount(
        this.database,
        provider,
        AbortSignal.timeout(this.settings.timeoutMs),
      ).catch((error: unknown) => {
        if (!(error instanceof WrongAccountError)) verification = undefined;
        throw error;
      }));
    this.providers.replace(guarded(provider, () => verified().catch(asProviderError)));
    await Promise.race([verified(), sleep(START_PATIENCE_MS, undefined, { ref: false })]).catch(
      (error: unknown) => {
        if (error instanceof WrongAccountError) throw error;
      },
    );
  }
}

function guarded(provider: PaymentProvider, verified: () => Promise<void>): PaymentProvider {
  const members: Record<string, unknown> = {};
  for (const name of ANSWERING) {
    const call = (provider[name] as Member<Promise<ProviderAnswer>> | undefined)?.bind(provider);
    if (call) members[name] = (...args: unknown[]) => verified().then(() => call(...args), turnAway);
  }
  for (const name of LISTING) {
    const list = (provider[name] as Member<AsyncIterable<unknown>> | undefined)?.bind(provider);
    if (!list) continue;
    members[name] = async function* (...args: unknown[]) {
      await verified();
      yield* list(...args);
    };
  }
  for (const name of READING) {
    const read = (provider[name] as Member<unknown> | undefined)?.bind(provider);
    if (read) members[name] = (...args: unknown[]) => verified().then(() => read(...args));
  }
  return withMembers(provider, members);
}

function asProviderError(error: unknown): never {
  if (error instanceof ProviderError) throw error;
  if (error instanceof WrongAccountError)
    throw new ProviderError('wrong_account', { message: error.message });
  throw new ProviderError('account_not_verified');
}

function turnAway({ reason, details: { message, requestId } }: ProviderError): ProviderAnswer {
  return { status: 'unavailable', reason, message, requestId };
}
