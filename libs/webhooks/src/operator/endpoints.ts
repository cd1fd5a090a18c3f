import { randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { Not } from 'typeorm';
import { Commits } from '#payments';
import { Clock, ConflictError, RedisQueueClient } from '#platform';
import {
  cleanHeaders,
  type EndpointHeaders,
  type HeaderChanges,
  headersProblem,
  parseEndpointUrl,
  refuseField,
} from '../endpoints/endpoint-fields.js';
import { changeEndpoint } from '../endpoints/change-endpoint.js';
import { EndpointSecrets, rotated } from '../endpoints/endpoint-secrets.js';
import { cleanPattern } from '../endpoints/event-types.js';
import { OutboundSettings } from '../endpoints/outbound-settings.js';
import { cleanTopic, unknownSource } from '../endpoints/webhook-topics.js';
import { WebhookSources } from '../inbound/webhook-sources.js';
import { Feeds } from '../outbound/feeds.js';
import { announce } from '../outbound/outbound-channel.js';
import { Endpoint } from '../storage/entities.js';
import { Replayer } from './replayer.js';

const MAX_ENDPOINTS = 200;
const NOT_THROTTLED = { paused_until: null, rate_limit: null };

export interface EndpointFields {
  url?: string;
  event_types?: string[] | null;
  webhook_topics?: string[] | null;
  description?: string | null;
  headers?: EndpointHeaders | null;
  header_changes?: HeaderChanges | null;
  /** The revision that the operator has seen. */
  revision?: number | null;
}

type Interests = Pick<Endpoint, 'event_types' | 'webhook_topics'>;

/** The changes that an operator can make to endpoints. */
@Injectable()
export class Endpoints {
  constructor(
    private readonly commits: Commits,
    private readonly feeds: Feeds,
    private readonly sources: WebhookSources,
    private readonly secrets: EndpointSecrets,
    private readonly queue: RedisQueueClient,
    private readonly replayer: Replayer,
    private readonly settings: OutboundSettings,
    private readonly clock: Clock,
  ) {}

  async create(fields: EndpointFields): Promise<{ id: string; secret: string }> {
    const id = `ep_${randomBytes(12).toString('hex')}`;
    const defaults = {
      event_types: fields.webhook_topics?.length ? [] : ['payment.*'],
      webhook_topics: null,
    };
    const columns = this.columnsOf({ id, headers: null, ...defaults }, fields);
    const { secret, sealed } = this.secrets.newSecret(id);
    const initial = { id, secret: sealed, ...(await this.heads()), created_at: this.clock.date() };
    await this.commits.transaction(async (manager) => {
      if ((await manager.countBy(Endpoint, { status: Not('deleted' as const) })) >= MAX_ENDPOINTS) {
        throw new ConflictError(`There can be at most ${MAX_ENDPOINTS} endpoints`);
      }
      await manager.insert(Endpoint, { ...columns, ...initial, status: 'enabled' });
    });
    announce(this.queue, 'endpoints');
    return { id, secret };
  }

  async update(endpoint: Endpoint, fields: EndpointFields): Promise<void> {
    const heads = await this.heads();
    await this.change(endpoint, (current) => {
      if ((fields.revision ?? current.revision) !== current.revision) {
        const message = 'The endpoint was changed after it was read, so nothing was saved: read it again';
        throw new ConflictError(message, { code: 'endpoint_changed' });
      }
      const columns = this.columnsOf(current, fields);
      // An endpoint that begins to follow a feed starts at its end, like a new one.
      for (const { cursorColumn } of this.feeds.all.filter((feed) => !feed.selectionOf(current))) {
        columns[cursorColumn] = heads[cursorColumn];
      }
      const hasMoved = columns.url !== undefined && columns.url !== current.url;
      return hasMoved ? { ...columns, ...NOT_THROTTLED } : columns;
    });
  }

  remove(endpoint: Endpoint): Promise<void> {
    return this.change(endpoint, () => ({
      status: 'deleted',
      secret: Buffer.alloc(0),
      old_secrets: null,
      headers: null,
    }));
  }

  async disable(endpoint: Endpoint): Promise<void> {
    if (endpoint.status !== 'enabled') return;
    await this.change(endpoint, () => ({
      status: 'disabled',
      disabled_reason: 'operator',
      disabled_at: this.clock.date(),
    }));
  }

  /** Failed deliveries are made due first, because the pruner spares them only while their endpoint is disabled. */
  async enable(endpoint: Endpoint): Promise<void> {
    await this.replayer.replayMissed(endpoint);
    const healthy = { disabled_reason: null, disabled_at: null, failing_since: null, ...NOT_THROTTLED };
    await this.change(endpoint, () => ({ status: 'enabled', ...healthy }));
  }

  async rotateSecret(endpoint: Endpoint, overlapSeconds: number): Promise<string> {
    const { secret, sealed } = this.secrets.newSecret(endpoint.id);
    await this.change(endpoint, (current) =>
      rotated(current, sealed, overlapSeconds * 1000, this.clock.now()),
    );
    return secret;
  }

  private async change(
    { id }: Endpoint,
    columnsFor: (current: Endpoint) => Partial<Endpoint>,
  ): Promise<void> {
    await changeEndpoint(this.commits, id, columnsFor);
    announce(this.queue, 'endpoints');
  }

  private async heads(): Promise<Pick<Endpoint, 'event_cursor' | 'webhook_cursor'>> {
    return { event_cursor: await this.feeds.events.head(), webhook_cursor: await this.feeds.webhooks.head() };
  }

  private columnsOf(
    current: Interests & Pick<Endpoint, 'id' | 'headers'>,
    fields: EndpointFields,
  ): Partial<Endpoint> {
    const { description } = fields;
    const { url, authorization } =
      fields.url == null ? {} : parseEndpointUrl(fields.url, this.settings.allowedRanges);
    const headers = this.headersOf(current, fields, authorization);
    return {
      ...(url && { url }),
      ...this.interestsOf(current, fields),
      ...(description !== undefined && { description }),
      ...(headers && this.secrets.headerColumns(current.id, headers)),
    };
  }

  private interestsOf(current: Interests, fields: EndpointFields): Interests {
    const event_types = [...new Set(fields.event_types?.map(cleanPattern) ?? current.event_types)];
    const newTopics =
      fields.webhook_topics === undefined ? undefined : (fields.webhook_topics ?? []).map(cleanTopic);
    const topics = [...new Set(newTopics ?? current.webhook_topics ?? [])];
    const known = this.sources.all().map(({ name }) => name);
    // A source may have been removed since, which must not keep an operator from changing something else.
    const unknown = unknownSource(
      topics.filter((topic) => !current.webhook_topics?.includes(topic)),
      known,
    );
    if (unknown !== undefined) {
      refuseField(
        'webhook_topics',
        `names the source "${unknown}", and the sources are: ${known.join(', ') || 'none'}`,
      );
    }
    if (event_types.length + topics.length === 0)
      refuseField('event_types', 'may be empty only with webhook_topics');
    return { event_types, webhook_topics: topics.length > 0 ? topics : null };
  }

  /** Undefined if they stay as they are. `authorization` comes from a user name in the URL. */
  private headersOf(
    current: Pick<Endpoint, 'id' | 'headers'>,
    fields: EndpointFields,
    authorization?: string,
  ): EndpointHeaders | undefined {
    const replacement = fields.headers === undefined ? undefined : cleanHeaders(fields.headers ?? {});
    const changes = cleanHeaders(fields.header_changes ?? {});
    if (authorization && (replacement?.authorization ?? changes.authorization)) {
      refuseField('url', 'must not hold a user name while headers has an Authorization');
    }
    if (authorization) changes.authorization = authorization;
    if (Object.keys(changes).length === 0) return replacement;

    const others = replacement ?? this.secrets.openHeaders(current);
    if (!others)
      throw new ConflictError("SECRETS_KEY does not decrypt the endpoint's headers: send them all again");
    const entries = Object.entries({ ...others, ...changes });
    const headers = Object.fromEntries(entries.filter(([, text]) => text !== null)) as EndpointHeaders;
    const problem = fields.header_changes && headersProblem(headers);
    if (problem) refuseField('header_changes', `would leave too many headers, which ${problem}`);
    return headers;
  }
}
