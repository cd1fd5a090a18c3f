export type Fault = 'timeout' | 409 | 429 | 500;

/** A fault before a request has had its effect, or after. Each happens once, so that the next try gets through. */
export interface Faults {
  before?: Fault;
  after?: Fault;
}

export interface Reply {
  status: number;
  body: object;
  replayed?: true;
  /** The caller never gets this reply. */
  lost?: true;
  /** The request never reached the idempotency layer, so its key stays free. */
  unsaved?: true;
}

/** Plays the scripts of one simulator: their faults, their delays and their silences. */
export class Scenario {
  /** No webhook is sent while this is true. */
  isSilent = false;
  private readonly injected = new Set<string>();
  private readonly timers = new Set<NodeJS.Timeout>();

  constructor(
    private readonly laterMs: number,
    private readonly errorReply: (status: Exclude<Fault, 'timeout'>) => Reply,
  ) {}

  /** Runs a request, with its faults if none has been injected under that name yet. */
  withFaults(name: string, faults: Faults | undefined, run: () => Reply): Reply {
    if (!faults || this.injected.has(name)) return run();
    this.injected.add(name);
    const reply = faults.after ? run() : { status: 200, body: {} };
    const fault = (faults.after ?? faults.before)!;
    const faulty: Reply = fault === 'timeout' ? { ...reply, lost: true } : this.errorReply(fault);
    return faults.after || fault === 500 ? faulty : { ...faulty, unsaved: true };
  }

  silentIf<Result>(isSilent: boolean, action: () => Result): Result {
    const before = this.isSilent;
    this.isSilent ||= isSilent;
    try {
      return action();
    } finally {
      this.isSilent = before;
    }
  }

  later(action: () => void): void {
    const timer = setTimeout(() => {
      this.timers.delete(timer);
      action();
    }, this.laterMs);
    this.timers.add(timer);
  }

  close(): void {
    this.timers.forEach(clearTimeout);
  }
}
