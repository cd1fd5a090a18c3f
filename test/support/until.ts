import { setTimeout as sleep } from 'node:timers/promises';

export interface UntilOptions {
  timeout?: number;
  interval?: number;
  what?: string;
}

/** Resolves with the first truthy result. A throw counts as "not yet". */
export async function until<T>(
  condition: () => T | Promise<T>,
  { timeout = 15_000, interval = 20, what = String(condition) }: UntilOptions = {},
): Promise<Exclude<NonNullable<T>, false>> {
  const deadline = Date.now() + timeout;
  const failure = new Error(`Waited ${timeout} ms in vain for ${what}`);
  for (;;) {
    let last: string;
    try {
      const value = await condition();
      if (value) return value as Exclude<NonNullable<T>, false>;
      last = `Last result: ${String(value)}`;
    } catch (error) {
      last = `Last error: ${String(error)}`;
    }
    if (Date.now() > deadline) throw Object.assign(failure, { message: `${failure.message}\n${last}` });
    await sleep(interval);
  }
}
