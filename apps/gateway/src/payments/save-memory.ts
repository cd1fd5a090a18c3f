import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import type { ChangeWaiter } from '#payments';

const MANY_WAITERS = 500;
const CHECK_EVERY_MS = 100;

/**
 * V8 keeps about 60 MB of room for garbage, which makes intake faster. While many requests wait, they need that
 * room more. This sets a flag of the whole process, so it is only for a gateway that has a process to itself.
 */
export function saveMemoryWhileManyWait(waiter: ChangeWaiter): void {
  let isSaving = false;
  setInterval(() => {
    if (isSaving === waiter.size >= (isSaving ? MANY_WAITERS / 10 : MANY_WAITERS)) return;
    isSaving = !isSaving;
    setFlagsFromString(isSaving ? '--optimize-for-size' : '--no-optimize-for-size');
    setFlagsFromString(`--heap-growing-percent=${isSaving ? 5 : 30}`);
    if (isSaving) collectGarbage();
  }, CHECK_EVERY_MS).unref();
}

/** The flags take effect only with the next full collection. */
function collectGarbage(): void {
  setFlagsFromString('--expose-gc');
  (runInNewContext('gc') as () => void)();
}
