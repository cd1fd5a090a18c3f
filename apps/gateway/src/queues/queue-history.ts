import { Injectable } from '@nestjs/common';
import { BackgroundTasks, Clock, statsOfAllQueues } from '#platform';
import { RedisQueueClient } from '#queue';
import { type Sample, toPoints, withPeaksOf } from './history-points.js';
import { HISTORY_PERIODS, type HistoryPeriod, type HistoryPointView } from './status.dto.js';

const RINGS: Record<HistoryPeriod, { stepMs: number; steps: number }> = {
  hour: { stepMs: 5000, steps: 720 },
  day: { stepMs: 60_000, steps: 1440 },
};

/**
 * Keeps a day of the queues' figures. Gateways take the samples and Redis holds them, since the hours that an
 * operator asks about are those in which MySQL or the processors were down. Each period is a hash whose fields
 * are written in a ring, so it never grows, and gateways that write the same step need no agreement.
 */
@Injectable()
export class QueueHistory {
  private readonly written = new Map<HistoryPeriod, Sample>();

  constructor(
    private readonly queue: RedisQueueClient,
    private readonly clock: Clock,
    tasks: BackgroundTasks,
  ) {
    tasks.add("record the queues' history", () => this.record(), { everyMs: RINGS.hour.stepMs });
  }

  async record(): Promise<void> {
    const latest = await this.sample();
    for (const period of HISTORY_PERIODS) {
      const { stepMs, steps } = RINGS[period];
      const stepOf = ({ at }: Sample): number => Math.floor(at / stepMs);
      const earlier = this.written.get(period);
      const sample = earlier && stepOf(earlier) === stepOf(latest) ? withPeaksOf(earlier, latest) : latest;
      this.written.set(period, sample);
      const key = this.keyOf(period);
      await this.queue.command(key, 'HSET', key, stepOf(sample) % steps, JSON.stringify(sample));
    }
  }

  /** The last point is of this moment. */
  async read(period: HistoryPeriod, queue?: string): Promise<HistoryPointView[]> {
    const { stepMs, steps } = RINGS[period];
    const key = this.keyOf(period);
    const stored = (await this.queue.command(key, 'HVALS', key)) as (string | Buffer)[];
    const now = await this.sample();
    const samples = stored
      .map((text) => JSON.parse(text.toString()) as Sample)
      .filter(({ at }) => at > now.at - stepMs * steps && at < now.at)
      .sort((a, b) => a.at - b.at);
    return toPoints([...samples, now], stepMs, queue);
  }

  private async sample(): Promise<Sample> {
    const entries = (await statsOfAllQueues(this.queue.inspector))
      .filter(({ enqueued, waiting, active }) => enqueued + waiting + active > 0)
      .map((stats) => [
        stats.queue,
        [stats.enqueued, stats.completed, stats.waiting + stats.active, stats.oldestAgeMs],
      ]);
    return { at: this.clock.now(), queues: Object.fromEntries(entries) as Sample['queues'] };
  }

  private keyOf(period: HistoryPeriod): string {
    return this.queue.key(`paybelt:history:${period}`);
  }
}
