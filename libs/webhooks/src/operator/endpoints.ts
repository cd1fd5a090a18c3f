import { randomBytes } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { Not } from 'typeorm';
import { EventReader } from '#payments';
import { Clock, ConflictError, Database, RedisQueueClient } from '#platform';
import { announce } from '../outbound/outbound-channel.js';
import { Replayer } from './replayer.js';
import { Endpoint } from '../storage/entities.js';
import { OutboundSettings } from '../endpoints/outbound-settings.js';
import {
  cleanHeaders,
  type EndpointHeaders,
  parseEndpointUrl,
  refuseUrl,
} from '../endpoints/endpoint-fields.js';
import { EndpointSecrets } from '../endpoints/endpoint-secrets.js';
import { cleanPattern } from '../endpoints/event-types.js';

const MAX_ENDPOINTS = 200;

const NOT_THROTTLED = { paused_until: null, rate_limit: null };

export interface EndpointFields {
  url?: string;
  event_types?: string[];
  description?: string | null;
  headers?: EndpointHeaders | null;
}

/** The changes that an operator can make to endpoints. */
@Injectable()
export class Endpoints {
  constructor(
    private readonly database: Database,
    private readonly events: EventReader,
    private readonly secrets: EndpointSecrets,
    private readonly queue: RedisQueueClient,
    private readonly replayer: Replayer,
    private readonly settings: OutboundSettings,
    private readonly clock: Clock,
  ) {}

  async create(fields: EndpointFields): Promise<{ id: string; secret: string }> {
    const id = `ep_${randomBytes(12).toString('hex')}`;
    const columns = this.columnsOf(id, { ...fields, event_types: fields.event_types ?? ['payment.*'] });
    const { secret, sealed } = this.secrets.newSecret(id);
    const initial = {
      id,
      secret: sealed,
      event_cursor: await this.events.head(),
      created_at: this.clock.date(),
    };
    await this.database.run(async (manager) => {
      if ((await manager.countBy(Endpoint, { status: Not('deleted' as const) })) >= MAX_ENDPOINTS) {
        throw new ConflictError(`There can be at most ${MAX_ENDPOINTS} endpoints`);
      }
      await manager.insert(Endpoint, { ...columns, ...initial, status: 'enabled' });
    });
    announce(this.queue, 'endpoints');
    return { id, secret };
  }

  async update(endpoint: Endpoint, fields: EndpointFields): Promise<void> {
    const columns = this.columnsOf(endpoint.id, fields, endpoint);
    if (Object.keys(columns).length === 0) return;
    const hasMoved = columns.url !== undefined && columns.url !== endpoint.url;
    await this.change(endpoint, hasMoved ? { ...columns, ...NOT_THROTTLED } : columns);
  }

  remove(endpoint: Endpoint): Promise<void> {
    return this.change(endpoint, {
      status: 'deleted',
      secret: Buffer.alloc(0),
      old_secrets: null,
      headers: null,
    });
  }

  async disable(endpoint: Endpoint): Promise<void> {
    if (endpoint.status !== 'enabled') return;
    await this.change(endpoint, {
      status: 'disabled',
      disabled_reason: 'operator',
      disabled_at: this.clock.date(),
    });
  }

  /** Failed deliveries are made due first, because the pruner spares them only while their endpoint is disabled. */
  async enable(endpoint: Endpoint): Promise<void> {
    await this.replayer.replayMissed(endpoint);
    const healthy = { disabled_reason: null, disabled_at: null, failing_since: null, ...NOT_THROTTLED };
    await this.change(endpoint, { status: 'enabled', ...healthy });
  }

  async rotateSecret(endpoint: Endpoint, overlapSeconds: number): Promise<string> {
    const secret = await this.secrets.rotate(endpoint, overlapSeconds * 1000, this.clock.now());
    announce(this.queue, 'endpoints');
    return secret;
  }

  private async change({ seq }: Endpoint, columns: Partial<Endpoint>): Promise<void> {
    await this.database.run((manager) =>
      manager.update(
        Endpoint,
        { seq, status: Not('deleted' as const) },
        { ...columns, revision: () => 'revision + 1' },
      ),
    );
    announce(this.queue, 'endpoints');
  }

  private columnsOf(id: string, fields: EndpointFields, stored?: Endpoint): Partial<Endpoint> {
    const { event_types, description } = fields;
    const { url, authorization } =
      fields.url == null ? {} : parseEndpointUrl(fields.url, this.settings.allowedRanges);
    let headers = fields.headers === undefined ? undefined : cleanHeaders(fields.headers ?? {});
    if (authorization) {
      if (headers?.authorization) refuseUrl('must not hold a user name while headers has an Authorization');
      const others = headers ?? (stored ? this.secrets.openHeaders(stored) : {});
      if (!others)
        throw new ConflictError("SECRETS_KEY does not decrypt the endpoint's headers: send them again");
      headers = { ...others, authorization };
    }
    return {
      ...(url && { url }),
      ...(event_types && { event_types: [...new Set(event_types.map(cleanPattern))] }),
      ...(description !== undefined && { description }),
      ...(headers && this.secrets.headerColumns(id, headers)),
    };
  }
}
