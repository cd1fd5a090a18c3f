import { performance } from 'node:perf_hooks';
import type { ClaimReply } from '../redis/claim.js';
import type { HandOff } from '../redis/claimer.js';
import { LEASE_GRACE_MS } from '../redis/lua/claims.js';

/** The rest of the grace period is left for the confirmation to reach Redis. */
const FRESH_FOR_MS = LEASE_GRACE_MS / 4;
/** Renewing the offer also compares the two clocks again, before they can drift apart. */
const RENEW_AFTER_MS = 60_000;

/** An idle consumer's standing offer to take the next push without asking for it. */
export class Offer {
  /** A hand-off can overtake the reply to the call that made the offer. It waits here for that reply. */
  early?: HandOff;
  private readonly madeAt = performance.now();
  /** Redis's real clock when it took the offer. */
  private acceptedAt?: number;

  constructor(readonly claim: number) {}

  get isAccepted(): boolean {
    return this.acceptedAt !== undefined;
  }

  get renewAt(): number {
    return this.madeAt + RENEW_AFTER_MS;
  }

  accept({ realNow }: ClaimReply): void {
    this.acceptedAt = realNow;
  }

  /** After a pause of this process, the others may have taken the messages back, so they must not run here. */
  isFresh({ realNow }: HandOff): boolean {
    const latestRedisTime = (this.acceptedAt ?? Infinity) + performance.now() - this.madeAt;
    return latestRedisTime - realNow < FRESH_FOR_MS;
  }
}
