import { performance } from 'node:perf_hooks';
import type { ClaimReply } from '../redis/claim.js';
import type { HandOff } from '../redis/claimer.js';
import { LEASE_GRACE_MS } from '../redis/lua/claims.js';

/** The rest of the grace period is left for the confirmation to reach Redis. */
const FRESH_FOR_MS = LEASE_GRACE_MS / 4;
/** Renewing the offer also compares the two clocks again, before they can drift apart. */
const RENEW_AFTER_MS = 60_000;

interface Standing {
  claim: number;
  madeAt: number;
  /** Redis's real clock when it took the offer. */
  acceptedAt?: number;
  /** A hand-off can overtake the reply to the call that made the offer. It waits here for that reply. */
  early?: HandOff;
}

export interface Taker {
  /** Returns false if the consumer has no use for messages any more. */
  take(handOff: HandOff): boolean;
  /** The offer is withdrawn, and the next round has to give this claim back in case a push has used it. */
  giveBack(claim: number): void;
}

/** An idle consumer's standing offer to take the next push without asking for it. */
export class Offer {
  private standing?: Standing;

  constructor(private readonly taker: Taker) {}

  get renewAt(): number {
    return (this.standing?.madeAt ?? Infinity) + RENEW_AFTER_MS;
  }

  make(claim: number): void {
    this.standing = { claim, madeAt: performance.now() };
  }

  /** Takes the reply to the call that made the offer. If that call claimed messages, Redis has kept no offer. */
  noteReply({ messages, realNow }: ClaimReply): void {
    if (messages.count > 0) this.standing = undefined;
    if (!this.standing) return;
    this.standing.acceptedAt = realNow;
    if (this.standing.early) this.receive(this.standing.early);
  }

  receive(handOff: HandOff): void {
    const { standing } = this;
    // This hand-off answers an offer that was withdrawn. The round that withdrew it also gave its messages back.
    if (standing?.claim !== handOff.claim) return;
    if (standing.acceptedAt === undefined) return void (standing.early = handOff);
    this.standing = undefined;
    // After a pause of this process, the others may have taken the messages back, so they must not run here.
    const latestRedisTime = standing.acceptedAt + performance.now() - standing.madeAt;
    const isFresh = latestRedisTime - handOff.realNow < FRESH_FOR_MS;
    if (!isFresh || !this.taker.take(handOff)) this.taker.giveBack(handOff.claim);
  }

  withdraw(): void {
    if (this.standing) this.taker.giveBack(this.standing.claim);
    this.standing = undefined;
  }
}
