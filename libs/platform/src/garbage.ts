// These act on the whole process, so they are only for one that Paybelt has to itself, and never for a library user's.
import { getHeapStatistics, setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';

const MOST_SPENT_BUFFER_BYTES = 12 * 2 ** 20;
const LOOK_EVERY_MS = 50;

let collect: ((options?: { type: 'minor' }) => void) | undefined;

/**
 * Call it once the app's code is loaded, because V8 rejects all cached code after a flag has changed. Call it before
 * the app starts, because a start may call a provider, and WebAssembly keeps the flags that it was compiled under.
 */
export function limitGarbage(): void {
  // On a large machine V8 would let garbage grow to four times the live heap before it collects.
  setFlagsFromString('--heap-growing-percent=30');
  // When many requests wait at once, V8 concludes that such objects live long, and from then on allocates them in
  // the old generation. There each keeps all that it points to until a full collection, which cost a quarter of the CPU time.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // undici parses HTTP in WebAssembly. Optimizing that parser takes 45 MB for a moment, and makes no call faster.
  setFlagsFromString('--no-wasm-tier-up --no-wasm-dynamic-tiering');
  setFlagsFromString('--expose-gc');
  collect = runInNewContext('gc') as typeof collect;
  freeSpentBuffers();
}

/** A full collection, which stops the process for tens of milliseconds. */
export function collectAllGarbage(): void {
  collect?.();
}

/**
 * V8 lets 64 MB of dead buffers pile up before it collects for their sake. A collection of the young generation
 * frees most of them in a few milliseconds. Those that lived through a commit or a call need a full one.
 *
 * Measured gain: a processor that forwards webhooks of 1 kB peaks at 190 MB in place of 245 MB.
 */
function freeSpentBuffers(): void {
  // Otherwise a thread frees the buffers later, and they would still be counted right after a collection.
  setFlagsFromString('--no-concurrent-array-buffer-sweeping');
  const bufferBytes = (): number => getHeapStatistics().external_memory;
  let liveBytes = bufferBytes();
  const areTooMany = (): boolean => bufferBytes() - liveBytes > MOST_SPENT_BUFFER_BYTES;
  setInterval(() => {
    liveBytes = Math.min(liveBytes, bufferBytes());
    if (areTooMany()) collect?.({ type: 'minor' });
    if (!areTooMany()) return;
    collectAllGarbage();
    liveBytes = bufferBytes();
  }, LOOK_EVERY_MS).unref();
}
