import { type Detail, OPEN, Outcome, type Settlement } from '../redis/settle.js';

/** The messages that one call to Redis handed over, and what has become of them since. */
export class Claim {
  /** Messages still without an outcome. */
  open: number;
  /** Outcomes that Redis has not confirmed, by place. */
  news = new Map<number, string | Detail>();

  constructor(
    readonly id: number,
    readonly size: number,
    readonly claimedAt: number,
  ) {
    this.open = size;
  }
}

/** What a consumer holds on one shard. An outcome stays here until Redis has confirmed it. */
export class Ledger {
  private readonly claims = new Map<number, Claim>();
  private readonly withNews = new Set<Claim>();
  /** Claims that Redis has and this consumer never saw, because the reply was lost or a failover undid an ack. */
  private strays: number[] = [];

  get size(): number {
    return this.claims.size;
  }

  get hasNews(): boolean {
    return this.withNews.size > 0 || this.strays.length > 0;
  }

  has(claim: number): boolean {
    return this.claims.has(claim);
  }

  add(claim: Claim): void {
    this.claims.set(claim.id, claim);
  }

  record(claim: Claim, place: number, outcome: string | Detail): void {
    if (!this.claims.has(claim.id)) return;
    claim.open--;
    claim.news.set(place, outcome);
    this.withNews.add(claim);
  }

  /** What to tell Redis, how many claims will remain, and the step to take once Redis has answered. */
  report(): { settlements: Settlement[]; holding: number; confirm(): void } {
    const reported = [...this.withNews].map((claim) => ({
      claim,
      count: claim.news.size,
      last: claim.open === 0,
    }));
    const strays = this.strays.map((claim) => ({ claim, outcomes: '' }));
    return {
      settlements: [...strays, ...reported.map(({ claim }) => settlementOf(claim))],
      holding: this.claims.size - reported.filter(({ last }) => last).length,
      confirm: () => {
        this.strays = [];
        for (const { claim, count, last } of reported) {
          if (last) this.claims.delete(claim.id);
          if (claim.news.size === count) this.withNews.delete(claim);
          claim.news = new Map(claim.news.size === count ? [] : [...claim.news].slice(count));
        }
      },
    };
  }

  /** Takes Redis's word for what is held. Returns the claims that have been given to others meanwhile. */
  reconcile(actual: number[]): Claim[] {
    this.strays = actual.filter((id) => !this.claims.has(id)).sort((a, b) => a - b);
    const kept = new Set(actual);
    const lost = [...this.claims.values()].filter(({ id }) => !kept.has(id));
    for (const claim of lost) {
      this.claims.delete(claim.id);
      this.withNews.delete(claim);
    }
    return lost;
  }
}

function settlementOf({ id, size, news }: Claim): Settlement {
  const outcomes = new Array<string>(size).fill(OPEN);
  const details: Record<number, Detail> = {};
  news.forEach((outcome, place) => {
    outcomes[place] = typeof outcome === 'string' ? outcome : Outcome.detailed;
    if (typeof outcome !== 'string') details[place + 1] = outcome;
  });
  return { claim: id, outcomes: outcomes.join(''), details };
}
