import { Injectable } from '@nestjs/common';
import { EventReader, type PaymentEvent } from '#payments';
import { typesMatching } from '../endpoints/event-types.js';
import type { Endpoint } from '../storage/entities.js';
import { eventBody, jsonContent } from './event-body.js';
import type { Feed, FeedPage, Message, Selection } from './feed.js';

/** The payments' events, for endpoints with `event_types`. */
@Injectable()
export class EventFeed implements Feed {
  readonly cursorColumn = 'event_cursor';

  constructor(private readonly events: EventReader) {}

  selectionOf({ event_types }: Pick<Endpoint, 'event_types'>): Selection | undefined {
    if (event_types.length === 0) return undefined;
    const types = typesMatching(event_types);
    // An endpoint that wants the commonest type reads everything, which is cheaper and can be shared more often.
    return {
      matches: (type) => types.includes(type),
      filter: types.includes('payment.recorded') ? undefined : types,
    };
  }

  head(): Promise<string> {
    return this.events.head();
  }

  async cursorAt(time: Date): Promise<string> {
    return this.events.cursorAt(time);
  }

  async read(after: string, limit: number, types?: string[]): Promise<FeedPage> {
    const { events, cursor, hasMore } = await this.events.read({ after, limit, types });
    return { messages: events.map(toMessage), cursor, hasMore };
  }

  async find(ids: string[]): Promise<Message[]> {
    const own = ids.filter((id) => id.startsWith('evt_'));
    return own.length > 0 ? (await this.events.findByIds(own)).map(toMessage) : [];
  }
}

function toMessage(event: PaymentEvent): Message {
  return { id: event.id, type: event.type, content: jsonContent(eventBody(event)) };
}
