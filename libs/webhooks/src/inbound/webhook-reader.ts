import { Injectable } from '@nestjs/common';
import { type EntityManager, type FindOptionsWhere, type SelectQueryBuilder } from 'typeorm';
import { ConflictError, Database, NotFoundError, type Page, type PageQuery, readKeysetPage } from '#platform';
import { WebhookEvent } from '../storage/entities.js';
import { idBytes, storableId, WEBHOOK_ID, webhookId } from './identity.js';
import { sourceName } from './sources.js';
import type { WebhookDetail, WebhookView } from './webhook-view.js';

const PREVIEW_BYTES = 65_536;
const SUMMARY = 'seq id source scheme delivery_id event_type payment_id received_at bytes redacted_at'.split(
  ' ',
);

/** Lets a browser finish a payment. Stripe sends it as a field, and inside redirect URLs. */
const CLIENT_SECRET = /(?<="client_?secret"\s{0,9}:\s{0,9}"|client_?secret=|_secret_)[^"&\s]+/gi;

export function hideClientSecrets(text: string): string {
  return text.replace(CLIENT_SECRET, '[hidden]');
}

export interface WebhookFilter extends PageQuery {
  source?: string;
  /** Only together with `source`, like `delivery_id`. */
  event_type?: string;
  delivery_id?: string;
  payment_id?: string;
}

/** Reads received webhooks. Each list names its index, so that none can turn into a scan. */
@Injectable()
export class WebhookReader {
  constructor(private readonly database: Database) {}

  async list(filter: WebhookFilter): Promise<Page<WebhookView>> {
    const { delivery_id, payment_id, event_type } = filter;
    const source = filter.source && sourceName(filter.source);
    const id = source && delivery_id && idBytes(webhookId(source, storableId(delivery_id)));
    const index = id
      ? 'by_id'
      : payment_id
        ? 'by_payment'
        : event_type
          ? 'by_type'
          : source
            ? 'by_source'
            : 'PRIMARY';
    const where = {
      ...(id && { id }),
      ...(payment_id && { payment_id: idBytes(payment_id) }),
      ...(event_type && { event_type }),
      ...(source && { source }),
    };
    const page = await this.database.run((manager) =>
      readKeysetPage(summaries(manager).useIndex(index).where(where), filter, ['seq']),
    );
    return { ...page, data: page.data.map(toView) };
  }

  async detail(id: string, { withSecrets }: { withSecrets: boolean }): Promise<WebhookDetail> {
    const webhook = await this.get(id, PREVIEW_BYTES);
    const show = (text: string): string => (withSecrets ? text : hideClientSecrets(text));
    return {
      ...toView(webhook),
      headers: JSON.parse(webhook.headers) as Record<string, string>,
      query: webhook.query && show(webhook.query),
      body: show(webhook.body.toString()),
      body_truncated: webhook.bytes > PREVIEW_BYTES,
    };
  }

  /** Reads one webhook with at most so many bytes of its body. */
  async get(id: string, maxBodyBytes: number): Promise<WebhookEvent> {
    const read = (manager: EntityManager): Promise<WebhookEvent[]> =>
      readWithBodies(manager, { id: idBytes(id) }, maxBodyBytes);
    const [webhook] = WEBHOOK_ID.test(id) ? await this.database.run(read, { timeout: 20_000 }) : [];
    if (!webhook) throw new NotFoundError('No stored webhook has this id');
    return webhook;
  }

  async getUnredacted(id: string, maxBodyBytes: number): Promise<WebhookEvent> {
    const webhook = await this.get(id, maxBodyBytes);
    if (webhook.redacted_at)
      throw new ConflictError("The webhook's body was erased when its payment was redacted");
    return webhook;
  }
}

export async function readWithBodies(
  manager: EntityManager,
  where: FindOptionsWhere<WebhookEvent>,
  maxBodyBytes: number,
): Promise<WebhookEvent[]> {
  const { entities, raw } = await summaries(manager)
    .addSelect(['webhook.headers', 'webhook.query'])
    .addSelect(`LEFT(webhook.body, ${maxBodyBytes})`, 'body')
    .where(where)
    .orderBy('webhook.seq')
    .getRawAndEntities<{ body: Buffer }>();
  return entities.map((webhook, place) => Object.assign(webhook, { body: raw[place].body }));
}

function summaries(manager: EntityManager): SelectQueryBuilder<WebhookEvent> {
  return manager
    .createQueryBuilder(WebhookEvent, 'webhook')
    .select(SUMMARY.map((column) => `webhook.${column}`));
}

function toView(webhook: WebhookEvent): WebhookView {
  const { source, scheme, delivery_id, event_type, received_at, bytes, redacted_at } = webhook;
  const id = `wh_${webhook.id.toString('hex')}`;
  const payment_id = webhook.payment_id && `pay_${webhook.payment_id.toString('hex')}`;
  return { id, source, scheme, delivery_id, event_type, payment_id, received_at, bytes, redacted_at };
}
