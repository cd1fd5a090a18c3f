import { Logger, type OnModuleDestroy } from '@nestjs/common';

export interface ReadinessReport {
  status: 'ready' | 'unavailable';
  checks: Record<string, 'up' | 'down'>;
}

/** Whether the application can do its job now. Each app says what that takes. */
export class Readiness implements OnModuleDestroy {
  private readonly logger = new Logger(Readiness.name);
  private readonly checks = new Map<string, () => unknown>();
  private readonly failing = new Set<string>();
  private running?: Promise<ReadinessReport['checks']>;
  private stopping = false;

  /** A check fails by throwing or by returning false. */
  require(name: string, check: () => unknown): void {
    this.checks.set(name, check);
  }

  stop(): void {
    this.stopping = true;
  }

  onModuleDestroy(): void {
    this.stop();
  }

  /** Anyone may ask, and the checks write to the servers, so callers at the same moment share one run. */
  async report(): Promise<ReadinessReport> {
    const checks = await (this.running ??= this.runChecks().finally(() => (this.running = undefined)));
    const isReady = !this.stopping && Object.values(checks).every((result) => result === 'up');
    return { status: isReady ? 'ready' : 'unavailable', checks };
  }

  private async runChecks(): Promise<ReadinessReport['checks']> {
    const results = [...this.checks].map(
      async ([name, check]) => [name, await this.run(name, check)] as const,
    );
    return Object.fromEntries(await Promise.all(results));
  }

  /** The report needs no key, so the cause of a failure goes only to the log. */
  private async run(check: string, passes: () => unknown): Promise<'up' | 'down'> {
    let error: unknown;
    try {
      if ((await passes()) !== false) {
        if (this.failing.delete(check)) this.logger.log('A readiness check passes again', { check });
        return 'up';
      }
    } catch (thrown) {
      error = thrown;
    }
    if (!this.failing.has(check) && !this.stopping)
      this.logger.warn('A readiness check fails', { check, error });
    this.failing.add(check);
    return 'down';
  }
}
