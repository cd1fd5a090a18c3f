/** A batch of 1,000 payments with every text field full is about 1 MiB, metadata aside. */
export const MAX_BODY_MIB = 8;
export const MAX_BODY_BYTES = MAX_BODY_MIB * 2 ** 20;
/** For a request to arrive whole: enough for the largest webhook at 2 Mbit/s. */
export const REQUEST_TIMEOUT_MS = 120_000;
export const MAX_PATH_PARAMETER = 1024;
/** How long running requests may take once the gateway is stopping. */
export const DRAIN_MS = 10_000;
