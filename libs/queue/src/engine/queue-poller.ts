import { clearInterval, setInterval } from 'node:timers';
import { asError, QueueUnavailableError } from '../errors.js';
import { findGoneHolders } from '../redis/leases.js';
import type { Primary } from '../redis/primary.js';
import { recover } from '../redis/recover.js';
import { type Finding, survey } from '../redis/survey.js';
import type { ConsumerContext } from './consumer-context.js';
import type { Consumer } from './consumer.js';
import { describeFailure } from './failure.js';

const POLL_EVERY_MS = 200;

/** Polls all of a server's queues with one call to each primary, for plain pushes and for holders that are gone. */
export class QueuePoller {
  private timer?: NodeJS.Timeout;
  /** A primary that is slow to answer is not asked twice, and holds up no other. */
  private readonly underWay = new Set<Primary | Consumer>();

  constructor(
    private readonly consumers: Consumer[],
    private readonly context: ConsumerContext,
  ) {}

  start(): void {
    this.timer = setInterval(() => this.poll(), POLL_EVERY_MS);
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private poll(): void {
    const { link, holder } = this.context;
    const byPrimary = new Map<Primary, Consumer[]>();
    for (const consumer of this.consumers) {
      const primary = link.primaryOf(consumer.shard.list);
      if (!primary) consumer.wake();
      else if (!byPrimary.get(primary)?.push(consumer)) byPrimary.set(primary, [consumer]);
    }
    for (const [primary, consumers] of byPrimary) {
      this.once(primary, async () => {
        const shards = consumers.map(({ shard }) => shard);
        // Whatever made the survey fail, the consumer's own call will meet it too and knows what to do about it.
        const findings = await survey(primary, shards, holder.consumer).catch(() =>
          shards.map((_, place): Finding => [place, 1, null, null]),
        );
        for (const [place, hasWork, hasOtherHolders, hasOwnLease] of findings) {
          const consumer = consumers[place];
          // A lease of ours while we hold nothing means a claim whose reply never came.
          if (hasWork || (hasOwnLease && !consumer.holdsClaims)) consumer.wake();
          if (hasOtherHolders) this.once(consumer, () => this.recoverFor(consumer));
        }
      });
    }
  }

  private async recoverFor({ shard, listener }: Consumer): Promise<void> {
    const { link, holder, events } = this.context;
    const { maxCrashes } = listener.settings;
    for (const gone of await findGoneHolders(link, shard, holder)) {
      const error = Object.assign(
        new Error(
          `${maxCrashes} processes died or froze while running this message, the last with nothing else running`,
        ),
        { name: 'CrashError', stack: undefined },
      );
      const deadIds = await recover(link, shard, holder, { gone, maxCrashes, ...describeFailure(error) });
      for (const id of deadIds) events.emit('deadLetter', { queue: listener.name, id, error });
    }
  }

  private once(subject: Primary | Consumer, work: () => Promise<void>): void {
    if (this.underWay.has(subject)) return;
    this.underWay.add(subject);
    void work()
      .catch(
        (error) =>
          error instanceof QueueUnavailableError || this.context.events.emit('trouble', asError(error)),
      )
      .finally(() => this.underWay.delete(subject));
  }
}
