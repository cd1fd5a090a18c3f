import { asError, QueueUnavailableError } from '../errors.js';
import { findGoneHolders } from '../redis/leases.js';
import type { Primary } from '../redis/primary.js';
import { recover } from '../redis/recover.js';
import { Finding, survey } from '../redis/survey.js';
import type { Consumer, Surroundings } from './consumer.js';
import { deadLetter } from './failure.js';

const LOOK_EVERY_MS = 200;

/** Looks at all of a server's queues with one call to each primary, for plain pushes and for holders that are gone. */
export class Lookout {
  private timer?: NodeJS.Timeout;
  /** So that a primary which is slow to answer is not asked twice, and holds up no other. */
  private readonly underWay = new Set<Primary | Consumer>();

  constructor(
    private readonly consumers: Consumer[],
    private readonly surroundings: Surroundings,
  ) {}

  start(): void {
    this.timer = setInterval(() => this.look(), LOOK_EVERY_MS);
  }

  stop(): void {
    clearInterval(this.timer);
  }

  private look(): void {
    const { link, holder } = this.surroundings;
    const byPrimary = new Map<Primary, Consumer[]>();
    for (const consumer of this.consumers) {
      const primary = link.primaryOf(consumer.shard.list);
      if (!primary) consumer.wake();
      else if (!byPrimary.get(primary)?.push(consumer)) byPrimary.set(primary, [consumer]);
    }
    for (const [primary, consumers] of byPrimary) {
      this.once(primary, async () => {
        const shards = consumers.map(({ shard }) => shard);
        // Whatever made the survey fail, a turn will meet it too and knows what to do about it.
        const findings = await survey(primary, shards, holder.consumer).catch(() =>
          shards.map((_, place) => [place, Finding.work]),
        );
        for (const [place, finding] of findings) {
          const consumer = consumers[place];
          consumer.notice(finding);
          if (finding & Finding.otherHolders) this.once(consumer, () => this.recoverFor(consumer));
        }
      });
    }
  }

  private async recoverFor({ shard, listener }: Consumer): Promise<void> {
    const { link, holder, events } = this.surroundings;
    const { maxCrashes } = listener.settings;
    for (const gone of await findGoneHolders(link, shard, holder)) {
      const error = Object.assign(
        new Error(
          `${maxCrashes} processes died or froze while running this message, the last with nothing else running`,
        ),
        { name: 'CrashError', stack: undefined },
      );
      const buried = await recover(link, shard, holder, { gone, maxCrashes, ...deadLetter(error) });
      for (const id of buried) events.emit('deadLetter', { queue: listener.name, id, error });
    }
  }

  private once(subject: Primary | Consumer, work: () => Promise<void>): void {
    if (this.underWay.has(subject)) return;
    this.underWay.add(subject);
    void work()
      .catch(
        (error) =>
          error instanceof QueueUnavailableError || this.surroundings.events.emit('trouble', asError(error)),
      )
      .finally(() => this.underWay.delete(subject));
  }
}
