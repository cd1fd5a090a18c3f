import { RedisRefusedError } from '../errors.js';
import type { Endpoint } from './address.js';

/** Knows where the primaries are. There is one for each topology. */
export interface Locator {
  ownerOf(key: string): Endpoint | undefined;
  primaries(): Endpoint[];
  refresh(): Promise<void>;
  /** Where a primary may be replaced without knowing it: whether this one is beyond doubt still the primary. */
  vouchesFor?(endpoint: Endpoint): Promise<boolean>;
}

export function fixedLocator(endpoint: Endpoint): Locator {
  return { ownerOf: () => endpoint, primaries: () => [endpoint], refresh: () => Promise.resolve() };
}

/** When nobody could be asked, a wrong setting says more than a server that is down. */
export function mostTelling(failures: Error[]): Error {
  return failures.find((failure) => failure instanceof RedisRefusedError) ?? failures[0];
}
