export interface ReadinessReport {
  status: 'ready' | 'unavailable';
  checks: Record<string, 'up' | 'down'>;
}

/** Whether the application can do its job now. Each app says what that takes. */
export class Readiness {
  private readonly checks = new Map<string, () => unknown>();
  private stopping = false;

  /** A check fails by throwing or by returning false. */
  require(name: string, check: () => unknown): void {
    this.checks.set(name, check);
  }

  stop(): void {
    this.stopping = true;
  }

  async report(): Promise<ReadinessReport> {
    const results = await Promise.all(
      [...this.checks].map(async ([name, check]) => [name, (await passes(check)) ? 'up' : 'down'] as const),
    );
    const isReady = !this.stopping && results.every(([, result]) => result === 'up');
    return { status: isReady ? 'ready' : 'unavailable', checks: Object.fromEntries(results) };
  }
}

async function passes(check: () => unknown): Promise<boolean> {
  try {
    return (await check()) !== false;
  } catch {
    return false;
  }
}
