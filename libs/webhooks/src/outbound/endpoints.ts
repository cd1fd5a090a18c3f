import { randomBytes } from 'node:crypto';
import { isIP } from 'node:net';
import { Injectable } from '@nestjs/common';
import { Not } from 'typeorm';
import { Database, Problem } from '#platform';
import { Endpoint } from '../storage/entities.js';
import { NOW } from '../storage/sql.js';
import { mayConnect } from './addresses.js';
import { disable } from './attempts.js';
import { Dispatcher } from './dispatcher.js';
import { cleanPattern } from './event-types.js';
import { OutboundSettings } from './outbound-settings.js';
import { Replayer } from './replayer.js';
import { Subscription } from './subscription.js';

/** A processor runs this many turns at once, so no endpoint ever waits for another's to end. */
export const MAX_ENDPOINTS = 200;
const LONGEST_URL = 2048;

export interface EndpointFields {
  url?: string;
  event_types?: string[];
  description?: string | null;
}

/** What an operator can do to an endpoint. */
@Injectable()
export class Endpoints {
  constructor(
    private readonly database: Database,
    private readonly subscription: Subscription,
    private readonly dispatcher: Dispatcher,
    private readonly replayer: Replayer,
    private readonly settings: OutboundSettings,
  ) {}

  async get(id: string): Promise<Endpoint> {
    const endpoint = await this.database.run((manager) =>
      manager.findOneBy(Endpoint, { id, status: Not('deleted' as const) }),
    );
    if (!endpoint) throw new Problem(404, 'No endpoint has this id');
    return endpoint;
  }

  async create(fields: EndpointFields): Promise<{ id: string; secret: string }> {
    const id = `ep_${randomBytes(12).toString('hex')}`;
    const columns = this.columnsOf({ ...fields, event_types: fields.event_types ?? ['payment.*'] });
    const { secret, sealed } = this.newSecret(id);
    await this.subscription.change(columns.event_types, async (manager) => {
      if ((await manager.countBy(Endpoint, { status: Not('deleted' as const) })) >= MAX_ENDPOINTS) {
        throw new Problem(409, `There can be at most ${MAX_ENDPOINTS} endpoints`);
      }
      const initial = { status: 'enabled', turn: '0', created_at: new Date() } as const;
      await manager.insert(Endpoint, { ...columns, ...initial, id, secret: sealed });
    });
    return { id, secret };
  }

  async update({ seq }: Endpoint, fields: EndpointFields): Promise<void> {
    const columns = this.columnsOf(fields);
    if (Object.keys(columns).length === 0) return;
    await this.subscription.change(columns.event_types, (manager) => manager.update(Endpoint, seq, columns));
  }

  async remove({ seq }: Endpoint): Promise<void> {
    await this.subscription.change(undefined, (manager) =>
      manager.update(Endpoint, seq, { status: 'deleted', secret: Buffer.alloc(0), previous_secret: null }),
    );
  }

  async disable({ seq }: Endpoint): Promise<void> {
    await this.database.query(disable(seq, 'operator'));
  }

  async enable({ seq }: Endpoint): Promise<void> {
    await this.database.query(
      `UPDATE outbound_endpoints SET status = 'enabled', disabled_reason = NULL, disabled_at = NULL, failing_since = NULL
       WHERE seq = ? AND status = 'disabled'`,
      [seq],
    );
    await this.replayer.replaySince(seq, new Date(0), true);
  }

  async rotateSecret({ seq, id }: Endpoint, overlapSeconds: number): Promise<string> {
    const { secret, sealed } = this.newSecret(id);
    await this.database.query(
      `UPDATE outbound_endpoints
       SET previous_secret = secret, secret = ?, previous_secret_expires_at = ${NOW} + INTERVAL ? SECOND WHERE seq = ?`,
      [sealed, overlapSeconds, seq],
    );
    return secret;
  }

  /** Gives the event's id. */
  async sendTest({ seq, id, status }: Endpoint): Promise<string> {
    if (status !== 'enabled') throw new Problem(409, 'The endpoint is disabled: enable it first');
    const event = {
      id: `evt_test_${randomBytes(12).toString('hex')}`,
      type: 'endpoint.test',
      timestamp: new Date().toISOString(),
      data: { endpoint_id: id },
    };
    await this.dispatcher.add([event], [{ seq, wants: () => true }]);
    return event.id;
  }

  private newSecret(id: string): { secret: string; sealed: Buffer } {
    if (!this.settings.secrets.canSeal) {
      throw new Problem(
        409,
        "Set SECRETS_KEY on the gateway and the processors: it encrypts endpoints' secrets",
      );
    }
    const secret = `whsec_${randomBytes(32).toString('base64')}`;
    return { secret, sealed: this.settings.secrets.seal(secret, id) };
  }

  private columnsOf({ url, event_types, description }: EndpointFields): Partial<Endpoint> {
    return {
      ...(url != null && { url: this.checkUrl(url) }),
      ...(event_types && { event_types: [...new Set(event_types.map(cleanPattern))].join() }),
      ...(description !== undefined && { description }),
    };
  }

  /** Refuses early what can never work. Other names are judged at each connection, by what they resolve to then. */
  private checkUrl(text: string): string {
    const url = URL.canParse(text) ? new URL(text) : undefined;
    if (url?.protocol !== 'https:' && url?.protocol !== 'http:')
      refuseUrl('must be an http:// or https:// URL');
    if (url.username || url.password) refuseUrl('must not hold a user name or password');
    if (url.href.length > LONGEST_URL) refuseUrl(`must have at most ${LONGEST_URL} characters`);
    const host = url.hostname.replace(/^\[|\]$/g, '');
    const addresses = /(^|\.)localhost\.?$/.test(host) ? ['127.0.0.1', '::1'] : [host];
    if (addresses.every((address) => isIP(address) && !mayConnect(address, this.settings.allowed))) {
      refuseUrl('is not a public address, and OUTBOUND_ALLOW_CIDRS does not allow it');
    }
    return url.href;
  }
}

function refuseUrl(why: string): never {
  throw new Problem(400, `url ${why}`, { errors: [{ pointer: '/url', detail: `url ${why}` }] });
}
