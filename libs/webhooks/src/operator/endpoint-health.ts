import { Injectable } from '@nestjs/common';
import { MoreThan } from 'typeorm';
import { EventReader } from '#payments';
import { Clock, Database } from '#platform';
import { Delivery, type Endpoint, WebhookEvent } from '../storage/entities.js';

/** Tells how far behind an endpoint is, for the metrics and the status. */
@Injectable()
export class EndpointHealth {
  constructor(
    private readonly events: EventReader,
    private readonly database: Database,
    private readonly clock: Clock,
  ) {}

  /** What an endpoint has not read yet has no delivery, and counts as due since it came. */
  async longestOverdueSeconds(endpoints: Endpoint[]): Promise<number> {
    const dueTimes: (Date | string | null | undefined)[] = [];
    const eventCursors = endpoints.flatMap((each) =>
      each.event_types.length > 0 ? Number(each.event_cursor) : [],
    );
    const webhookCursors = endpoints.flatMap((each) =>
      each.webhook_topics ? Number(each.webhook_cursor) : [],
    );
    if (eventCursors.length > 0) {
      const { events } = await this.events.read({ after: String(Math.min(...eventCursors)), limit: 1 });
      dueTimes.push(events.at(0)?.timestamp);
    }
    await this.database.run(async (manager) => {
      if (webhookCursors.length > 0) {
        const where = { seq: MoreThan(String(Math.min(...webhookCursors))) };
        const unread = await manager.find(WebhookEvent, {
          select: { received_at: true },
          where,
          order: { seq: 'ASC' },
          take: 1,
        });
        dueTimes.push(unread.at(0)?.received_at);
      }
      for (const { seq } of endpoints) {
        const pending = await manager.find(Delivery, {
          select: { next_attempt_at: true },
          where: { endpoint: seq, status: 'pending' },
          order: { next_attempt_at: 'ASC' },
          take: 1,
        });
        dueTimes.push(pending.at(0)?.next_attempt_at);
      }
    });
    const now = this.clock.now();
    return Math.floor(
      (now - Math.min(now, ...dueTimes.map((time) => new Date(time ?? now).getTime()))) / 1000,
    );
  }
}
