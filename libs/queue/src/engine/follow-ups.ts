import { Code } from '../redis/codes.js';
import type { Shard } from '../redis/keys.js';
import { noteLateSuccess } from '../redis/recover.js';
import type { Claim, Outcome, Report } from './claim-tracker.js';
import type { ConsumerContext } from './consumer-context.js';
import type { Listener } from './listener.js';

const SUCCESSES: Outcome[] = [Code.outcome.acked, Code.outcome.remembered, Code.outcome.finished];
/** The script that keeps a job announces its end itself. */
const UNANNOUNCED: string[] = [Code.outcome.none, Code.outcome.kept, Code.outcome.keptPlain];

/** What a consumer tells Redis apart from its rounds. Nothing waits for any of it. */
export class FollowUps {
  constructor(
    private readonly listener: Listener,
    private readonly shard: Shard,
    private readonly context: ConsumerContext,
  ) {}

  announceClaim(claim: Claim): void {
    if (!this.listener.settings.keepFinished) return;
    this.context.jobWatcher.announce(
      this.listener.name,
      'running',
      idsOf(claim, () => true),
    );
  }

  announceReport({ claims, settlements }: Report): void {
    if (!this.listener.settings.keepFinished || claims.length === 0) return;
    const own = settlements.slice(-claims.length);
    const progressed = own.flatMap(({ notes = [] }) => notes.map(({ id }) => id));
    const settled = claims.flatMap((claim, index) =>
      idsOf(claim, (place) => !UNANNOUNCED.includes(own[index].outcomes[place])),
    );
    this.context.jobWatcher.announce(this.listener.name, 'running', progressed);
    this.context.jobWatcher.announce(this.listener.name, 'settled', settled);
  }

  /** Another process may be running the message by now. If this fails, it only may run once more. */
  reportLate(claim: Claim, place: number, outcome: Outcome): void {
    const envelope = claim.envelopes[place];
    const kept = typeof outcome === 'object' && 'result' in outcome ? outcome : undefined;
    if (envelope instanceof Error || !(kept || SUCCESSES.includes(outcome))) return;
    const { name, settings } = this.listener;
    const note = claim.notes.get(`result ${place}`);
    const result = note && 'result' in note ? { result: note.result, keepResult: settings.keepResult } : {};
    const ending = { ...kept, ...result, keepFinished: settings.keepFinished, startedAt: claim.claimedAt };
    noteLateSuccess(this.context.link, this.shard, envelope, ending).catch(() => undefined);
    this.context.warn(
      `A message of "${name}" was finished after its lease had been lost, so it may have run twice. This process ` +
        "was frozen, cut off from Redis, or blocked for longer than the listener's timeout",
    );
  }
}

function idsOf({ envelopes }: Claim, isChosen: (place: number) => boolean): string[] {
  const ids: string[] = [];
  envelopes.forEach(
    (envelope, place) => envelope instanceof Error || !isChosen(place) || ids.push(envelope.id),
  );
  return ids;
}
