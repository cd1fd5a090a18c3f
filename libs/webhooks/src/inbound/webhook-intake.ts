import { randomUUID } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { Injectable, Logger } from '@nestjs/common';
import { BodyError, BodyReader, freeBuffers, QueueRecord, RedisQueueClient } from '#platform';
import { LARGE_WEBHOOK_BYTES, type WebhookLabels, WEBHOOKS_QUEUE } from '#topology';
import { type WebhookIdentity, WebhookRejection, type WebhookRequest } from '../schemes/scheme.js';
import { headersWithoutCredentials, queryWithoutCredentials } from './credentials.js';
import { storableId, storableType, webhookId } from './identity.js';
import type { Source } from './sources.js';
import { WebhookBodies } from './webhook-bodies.js';

export interface IntakeResult {
  /** False for a ping, which carries no event. */
  stored: boolean;
  answer: string | { id: string };
}

const PING: IntakeResult = { stored: false, answer: '' };

/** Verifies a webhook and makes it durable. Duplicates are enqueued too, and the table's unique key drops them. */
@Injectable()
export class WebhookIntake {
  private readonly bodies = new WebhookBodies();
  private readonly warnedOf = new WeakSet<Source>();

  constructor(private readonly queue: RedisQueueClient) {}

  /** Throws a `WebhookRejection` if the request is refused. */
  async accept(source: Source, incoming: IncomingMessage): Promise<IntakeResult> {
    const { method, headers, url = '' } = incoming;
    const query = url.includes('?') ? url.slice(url.indexOf('?') + 1) : undefined;
    // A GET with a query may be an event. It is verified and stored like a POST, so that a 200 never drops data.
    if (method === 'HEAD' || (method === 'GET' && !queryWithoutCredentials(query, source.secrets)))
      return PING;

    const reader = new BodyReader(incoming, this.bodies.memory);
    try {
      const bytes = await reader.read();
      const encoding = headers['content-encoding'];
      const { body, compressedBody } = encoding
        ? await this.bodies.unpack(reader, bytes, encoding)
        : { body: bytes };
      const request = { headers, query, body, compressedBody };
      // A sender signs the real time, even if `Clock` was advanced.
      const verified = source.scheme.verify(request, source, Date.now());
      const identities = Array.isArray(verified) ? verified : await verified;
      if (identities.some(({ id }) => !id)) this.warnOfMissingId(source);
      const labels = labelsOf(source, request, identities);
      if (labels.length === 0) return { ...PING, answer: source.scheme.answer?.(request) ?? '' };

      const records = labels.map((headers) => new QueueRecord(body, { headers, copy: false }));
      if (records.length === 1) await this.queue.enqueue(WEBHOOKS_QUEUE, records[0]);
      else await this.queue.enqueueAll(WEBHOOKS_QUEUE, records);
      const answer = source.scheme.answer?.(request) ?? { id: webhookId(source.name, labels[0].id) };
      // Redis has confirmed the body, so no socket is still sending it.
      if (body.length > LARGE_WEBHOOK_BYTES) freeBuffers([body]);
      return { stored: true, answer };
    } catch (error) {
      throw error instanceof BodyError ? new WebhookRejection(error.reason, error.message) : error;
    } finally {
      reader.release();
    }
  }

  private warnOfMissingId(source: Source): void {
    const { id_header, id_field } = source.options;
    if (!(id_header ?? id_field) || this.warnedOf.has(source)) return;
    this.warnedOf.add(source);
    const message = 'A webhook has no id where its options say, so its repeats are stored too';
    new Logger('Webhooks').warn(message, { source: source.name, id_header, id_field });
  }
}

function labelsOf(source: Source, request: WebhookRequest, identities: WebhookIdentity[]): WebhookLabels[] {
  const headers = headersWithoutCredentials(request.headers, source.secrets);
  if (request.compressedBody) {
    // The stored headers describe the stored body, which is unpacked.
    headers['paybelt-content-encoding'] = headers['content-encoding'];
    headers['content-encoding'] = undefined;
    headers['content-length'] = String(request.body.length);
  }
  const query = queryWithoutCredentials(request.query, source.secrets);
  return identities.map(({ id, type }, place) => ({
    source: source.name,
    scheme: source.scheme.name,
    id: id ? storableId(id) : randomUUID(),
    type: storableType(type),
    query,
    http: JSON.stringify(identities.length > 1 ? { ...headers, 'paybelt-item': String(place) } : headers),
  }));
}
