import { DEFAULT_CLIENT } from '#topology';
import { fingerprintOf, hashKey, joinId } from '../model/payment-id.js';

/**
 * The id of a charge that was made outside Paybelt. It is stored, so this cannot change. A client's key holds no
 * control character, and so never equals this one.
 */
export function adoptedId(provider: string, providerId: string): string {
  const keyHash = hashKey(`\radopted\r${provider}\r${providerId}`);
  return joinId({ keyHash, fingerprint: fingerprintOf(keyHash, '', DEFAULT_CLIENT) });
}
