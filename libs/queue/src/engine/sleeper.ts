import { clearTimeout, setImmediate, setTimeout } from 'node:timers';

/** Delays run to months, far past what a timer can hold. */
const LONGEST_SLEEP_MS = 60_000;

/** A loop's sleep, which others can cut short. The loop works out anew how long to sleep each time that it wakes. */
export class Sleeper {
  isUnrefed = false;
  private timer?: NodeJS.Timeout;
  private resolve?: () => void;
  private isWakingSoon = false;

  sleep(milliseconds: number): Promise<void> {
    this.timer = setTimeout(() => this.wake(), Math.min(Math.ceil(milliseconds), LONGEST_SLEEP_MS));
    if (this.isUnrefed) this.timer.unref();
    return new Promise((resolve) => (this.resolve = resolve));
  }

  wake(): void {
    clearTimeout(this.timer);
    this.resolve?.();
    this.resolve = undefined;
  }

  /** Wakes at the end of this pass of the event loop, when all the calls that end together have ended. */
  wakeSoon(): void {
    if (this.isWakingSoon) return;
    this.isWakingSoon = true;
    setImmediate(() => {
      this.isWakingSoon = false;
      this.wake();
    });
  }

  unref(): void {
    this.isUnrefed = true;
    this.timer?.unref();
  }
}
