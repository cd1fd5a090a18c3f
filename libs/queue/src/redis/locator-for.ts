import type { RedisAddress } from './address.js';
import type { Locator } from './locator.js';
import { Sentinels } from './sentinels.js';
import { SlotMap } from './slot-map.js';

export function locatorFor(address: RedisAddress, timeout: number): Locator {
  if (address.sentinel) return new Sentinels(address, address.sentinel);
  if (address.topology === 'cluster') return new SlotMap(address, timeout);
  const [server] = address.endpoints;
  return { ownerOf: () => server, primaries: () => [server], refresh: () => Promise.resolve() };
}
