import { Injectable } from '@nestjs/common';
import { escape } from 'mysql2';
import { Database, topicMatcher } from '#platform';
import type { Endpoint } from '../storage/entities.js';
import { insertNew, jsonLiteral, NOW } from '../storage/sql.js';
import { topicsOf } from './event-types.js';
import { TurnCaller } from './turn-caller.js';

const COLUMNS = 'endpoint, event_id, event_type, body, created_at, next_attempt_at';

interface OutboundEvent {
  id: string;
  type: string;
  timestamp: string;
  data: object;
}

interface Recipient {
  seq: number;
  wants(type: string): boolean;
}

/** Turns events into pending deliveries: one for each endpoint that subscribes, a disabled one too. */
@Injectable()
export class Dispatcher {
  constructor(
    private readonly database: Database,
    private readonly caller: TurnCaller,
  ) {}

  async dispatch(events: OutboundEvent[]): Promise<void> {
    const endpoints = await this.database.query<Endpoint[]>(
      `SELECT seq, event_types FROM outbound_endpoints WHERE status <> 'deleted'`,
    );
    const recipients = endpoints
      .map(({ seq, event_types }) => ({ seq, wants: topicMatcher(topicsOf(event_types)) }))
      .filter(({ wants }) => events.some(({ type }) => wants(type)));
    if (recipients.length > 0) await this.add(events, recipients);
  }

  async add(events: OutboundEvent[], recipients: Recipient[]): Promise<void> {
    await insertNew(
      this.database,
      `outbound_deliveries (${COLUMNS})`,
      ['endpoint', 'event_id'],
      rows(events, recipients),
    );
    await this.callTurns(recipients.map(({ seq }) => seq));
  }

  /** For after a commit that made deliveries of these endpoints due. */
  async callTurns(endpoints: number[]): Promise<void> {
    const enabled = await this.database.query<Endpoint[]>(
      `SELECT seq, turn FROM outbound_endpoints WHERE seq IN (?) AND status = 'enabled'`,
      [endpoints],
    );
    await Promise.all(enabled.map((endpoint) => this.caller.call(endpoint)));
  }
}

function* rows(events: OutboundEvent[], recipients: Recipient[]): Generator<string> {
  for (const { id, type, timestamp, data } of events) {
    const values = `${escape(id)},${escape(type)},${jsonLiteral(JSON.stringify({ type, timestamp, data }))},${NOW},${NOW}`;
    for (const { seq, wants } of recipients) if (wants(type)) yield `(${seq},${values})`;
  }
}
