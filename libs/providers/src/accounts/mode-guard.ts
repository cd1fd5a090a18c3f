import { Injectable, type OnModuleInit } from '@nestjs/common';
import { type PaymentProvider, Providers } from '#payments';
import { BackgroundTasks, Database, StatusChecks } from '#platform';
import { verifyMode, WrongAccountError } from './remembered-account.js';
import { withMembers } from './with-members.js';

/**
 * Keeps a gateway from answering for credentials of the other mode. It refuses to start with them. If it learns of it
 * only later, because MySQL was down or no processor had stored the mode, it refuses that provider's payments.
 */
@Injectable()
export class ModeGuard implements OnModuleInit {
  private unverified: PaymentProvider[] = [];
  private readonly refusals: WrongAccountError[] = [];

  constructor(
    private readonly providers: Providers,
    private readonly database: Database,
    tasks: BackgroundTasks,
    checks: StatusChecks,
  ) {
    tasks.add("compare the providers' modes", () => this.verify(), { everyMs: 5000 });
    checks.add(async () =>
      this.refusals.map(({ message }) => ({
        kind: 'provider_of_other_mode',
        severity: 'critical',
        summary: "A provider's credentials are of the other mode, so its payments are refused",
        detail: `${message}.`,
      })),
    );
  }

  async onModuleInit(): Promise<void> {
    this.unverified = this.providers.all.filter(({ livemode }) => livemode !== undefined);
    // Intake goes on while MySQL is down, and the task tries again.
    await this.verify().catch(() => undefined);
    if (this.refusals.length > 0) throw this.refusals[0];
  }

  private async verify(): Promise<void> {
    for (const provider of this.unverified) {
      try {
        if (!(await verifyMode(this.database, provider))) continue;
      } catch (error) {
        if (!(error instanceof WrongAccountError)) throw error;
        this.refusals.push(error);
        const problem = 'has credentials of the other mode than its stored payments';
        this.providers.replace(withMembers(provider, { validate: () => ({ field: 'provider', problem }) }));
      }
      this.unverified = this.unverified.filter((other) => other !== provider);
    }
  }
}
