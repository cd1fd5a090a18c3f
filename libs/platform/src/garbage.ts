import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

type Collector = (options?: { type: 'minor' }) => void;

let collector: Collector | undefined;

/** Only for a process that Paybelt has to itself. In a library user's, the functions below do nothing. */
export function allowForcedCollections(): void {
  setFlagsFromString('--expose-gc');
  collector = runInNewContext('gc') as Collector;
}

/** Frees the short-lived buffers that libraries have left behind. It takes about a millisecond. */
export function collectYoungGarbage(): void {
  collector?.({ type: 'minor' });
}

/** A full collection, which stops the process for tens of milliseconds. */
export function collectAllGarbage(): void {
  collector?.();
}
