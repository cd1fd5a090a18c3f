import type { ClaimedMessages } from '../redis/claim.js';
import { Code } from '../redis/codes.js';
import type { Envelope } from '../redis/envelope.js';
import type { ReplicaAbsence } from '../redis/replicas.js';
import type { Detail, Note, Settlement } from '../redis/settle.js';

/** A letter of `Code.outcome`, or a detail. */
export type Outcome = string | Detail;

/** The messages that one call to Redis handed over, and what has become of them since. */
export class Claim {
  /** How many messages have no outcome yet. */
  open: number;
  /** The outcomes that Redis has not confirmed, by place. */
  readonly outcomes: (Outcome | undefined)[];
  /** The results and progress that Redis has not confirmed. A later one replaces an earlier one of its kind. */
  readonly notes = new Map<string, Note>();
  private read?: (Envelope | Error)[];

  constructor(
    readonly id: number,
    readonly messages: ClaimedMessages,
    readonly claimedAt: number,
    readonly absence?: ReplicaAbsence,
    /** Whether its messages count against their groups' limits until they are settled. */
    readonly isCharged = false,
  ) {
    this.open = messages.count;
    this.outcomes = new Array<undefined>(messages.count).fill(undefined);
  }

  get envelopes(): (Envelope | Error)[] {
    return (this.read ??= this.messages.read());
  }
}

export interface Report {
  settlements: Settlement[];
  /** The claims that the settlements are about, in their order, without the strays that come before them. */
  claims: Claim[];
  /** How many claims, and how many open messages, remain once these are settled. */
  holding: number;
  running: number;
  /** One of these is called when the call to Redis has ended. */
  confirm(unknownClaims?: number[]): void;
  fail(): void;
}

/** What a consumer holds on one shard. An outcome stays here until Redis has confirmed it. */
export class ClaimTracker {
  private readonly claims = new Map<number, Claim>();
  private withNews = new Set<Claim>();
  /** Claims that Redis may have and this consumer never saw, as when a reply was lost. Their messages go back. */
  private strays: number[] = [];
  private waitingForReport: (() => void)[] = [];

  /** `onLateOutcome` gets the outcomes of claims that have gone to others. */
  constructor(
    private readonly onNote: () => void,
    private readonly onLateOutcome: (claim: Claim, place: number, outcome: Outcome) => void,
  ) {}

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

  addStray(claim: number): void {
    this.strays.push(claim);
  }

  record(claim: Claim, place: number, outcome: Outcome): void {
    claim.open--;
    claim.outcomes[place] = outcome;
    if (this.claims.has(claim.id)) this.withNews.add(claim);
    else this.onLateOutcome(claim, place, outcome);
  }

  returnAll(claim: Claim): void {
    claim.envelopes.forEach((_, place) => this.record(claim, place, Code.outcome.returned));
  }

  /** Resolves when the next call to Redis has ended, however it ends. */
  recordProgress(claim: Claim, place: number, id: string, progress: string): Promise<void> {
    if (!this.claims.has(claim.id)) return Promise.resolve();
    claim.notes.set(`progress ${place}`, { place: place + 1, id, progress });
    this.withNews.add(claim);
    this.onNote();
    return new Promise((resolve) => this.waitingForReport.push(resolve));
  }

  recordResult(claim: Claim, place: number, id: string, result: string): void {
    claim.notes.set(`result ${place}`, { place: place + 1, id, result });
  }

  report(): Report {
    const reported = [...this.withNews].map((claim) => ({
      claim,
      settlement: settlementOf(claim),
      isLast: claim.open === 0,
    }));
    const [strays, waiting] = [this.strays, this.waitingForReport];
    [this.withNews, this.strays, this.waitingForReport] = [new Set(), [], []];
    let running = 0;
    for (const { open } of this.claims.values()) running += open;
    return {
      settlements: [
        ...strays.map((claim) => ({ claim, outcomes: '' })),
        ...reported.map((each) => each.settlement),
      ],
      claims: reported.map(({ claim }) => claim),
      holding: this.claims.size - reported.filter(({ isLast }) => isLast).length,
      running,
      confirm: (unknownClaims) => {
        for (const { claim, settlement, isLast } of reported) {
          if (unknownClaims?.includes(claim.id)) this.passOnAsLate(claim);
          if (isLast) this.forget(claim);
          else clearConfirmed(claim, settlement);
        }
        for (const resolve of waiting) resolve();
      },
      fail: () => {
        this.strays.unshift(...strays);
        this.withNews = new Set([...reported.map(({ claim }) => claim), ...this.withNews]);
        for (const resolve of waiting) resolve();
      },
    };
  }

  /** Takes Redis's word for what is held. Returns the claims that have been given to others meanwhile. */
  reconcile(actual: number[]): Claim[] {
    this.strays = actual.filter((id) => !this.claims.has(id));
    const kept = new Set(actual);
    const lost = [...this.claims.values()].filter(({ id }) => !kept.has(id));
    for (const claim of lost) {
      this.passOnAsLate(claim);
      this.forget(claim);
    }
    return lost;
  }

  /** For the end of the consumer, after which nothing is reported any more. */
  close(): void {
    this.claims.clear();
    for (const resolve of this.waitingForReport.splice(0)) resolve();
  }

  private passOnAsLate(claim: Claim): void {
    claim.outcomes.forEach((outcome, place) => outcome && this.onLateOutcome(claim, place, outcome));
    claim.outcomes.fill(undefined);
  }

  private forget(claim: Claim): void {
    this.claims.delete(claim.id);
    this.withNews.delete(claim);
  }
}

function settlementOf({ id, outcomes, envelopes, notes, isCharged }: Claim): Settlement {
  const settlement: Settlement = { claim: id, outcomes: '' };
  const letters = outcomes.map((outcome = Code.outcome.none, place) => {
    if (outcome === Code.outcome.remembered) {
      const { id, fingerprint } = envelopes[place] as Envelope;
      (settlement.ids ??= []).push(id, Code.marker.done + fingerprint);
    }
    if (typeof outcome === 'string') return outcome;
    if ('result' in outcome && outcome.isPlain) {
      (settlement.ids ??= []).push((envelopes[place] as Envelope).id, outcome.result);
      return Code.outcome.keptPlain;
    }
    (settlement.details ??= {})[place + 1] = outcome;
    return 'result' in outcome ? Code.outcome.kept : Code.outcome.detailed;
  });
  settlement.outcomes = letters.join('');
  if (isCharged) {
    const isPlain = (letter: string): boolean =>
      letter === Code.outcome.acked || letter === Code.outcome.remembered;
    settlement.groups = letters.map(
      (letter, place) => (isPlain(letter) && (envelopes[place] as Envelope).group) || '',
    );
  }
  if (notes.size > 0) settlement.notes = [...notes.values()];
  return settlement;
}

function clearConfirmed(claim: Claim, { outcomes, notes }: Settlement): void {
  for (let place = 0; place < outcomes.length; place++) {
    if (outcomes[place] !== Code.outcome.none) claim.outcomes[place] = undefined;
  }
  const confirmed = new Set(notes);
  for (const [key, note] of claim.notes) if (confirmed.has(note)) claim.notes.delete(key);
}
