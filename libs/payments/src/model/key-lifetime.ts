/** The rest allows for clocks that differ. */
const TRUSTED_SHARE_OF_KEY_LIFETIME = 0.9;

/** Whether a request sent now is sure to arrive while the provider still knows a key that it first saw then. */
export function isKeyAlive(
  since: number,
  { timeoutMs, keyLifetimeMs }: { timeoutMs: number; keyLifetimeMs: number },
  now: number,
): boolean {
  return Math.max(now - since, 0) + timeoutMs < keyLifetimeMs * TRUSTED_SHARE_OF_KEY_LIFETIME;
}
