import type { BodyLimits } from '#platform';

const MIB = 2 ** 20;

export const JSON_BODY_LIMITS: BodyLimits = {
  // A batch of 1,000 payments with every text field full is about 1 MiB, metadata aside.
  maxBodyBytes: 8 * MIB,
  sharedBytes: 4 * MIB,
  finishingBytes: 16 * MIB,
  longestWaitMs: 100_000,
  slowSeconds: Infinity,
  // These senders have keys, and an honest one can pause for seconds after it has been made to wait.
  slowSecondsWhileOthersWait: 10,
};
/** For a request to arrive whole: enough for the largest webhook at 2 Mbit/s. */
export const REQUEST_TIMEOUT_MS = 120_000;
export const MAX_PATH_PARAMETER = 1024;
/** How long running requests may take once the gateway is stopping. */
export const DRAIN_MS = 10_000;
