import { randomUUID } from 'node:crypto';
import type { IncomingHttpHeaders, IncomingMessage } from 'node:http';
import { Injectable } from '@nestjs/common';
import { QueueRecord, RedisQueueClient } from '#platform';
import { type WebhookLabels, WEBHOOKS_QUEUE } from '#topology';
import { Rejection, type SignedRequest } from '../schemes/scheme.js';
import { SCHEMES } from '../schemes/schemes.js';
import { BodyReader } from './body-reader.js';
import { ByteBudget } from './byte-budget.js';
import { storableId, storableType, webhookId } from './identity.js';
import type { Source } from './sources.js';

const LARGE_BODIES_BYTES = 40 * 2 ** 20;
const CREDENTIAL =
  /auth(?!or\b)|cookie|token|secret|passw|credential|session|jwt|oidc|(?<!idempotency.)key|verif-hash/;

/** Verifies a webhook and makes it durable. Duplicates pass too: the table's unique key drops them. */
@Injectable()
export class WebhookIntake {
  private readonly budget = new ByteBudget(LARGE_BODIES_BYTES);

  constructor(private readonly queue: RedisQueueClient) {}

  /** Gives what to answer, or throws a `Rejection`. */
  async accept(source: Source, request: IncomingMessage): Promise<string | { id: string }> {
    if (source.scheme === 'none' && request.headers.origin !== undefined) {
      throw new Rejection('browser', 'An unsigned source takes no request from a web page');
    }
    const reader = new BodyReader(request, this.budget);
    try {
      const signed = { headers: request.headers, body: await reader.read() };
      const labels = label(source, signed);
      await Promise.all(
        labels.map((headers) =>
          this.queue.enqueue(WEBHOOKS_QUEUE, new QueueRecord(signed.body, { headers })),
        ),
      );
      return SCHEMES[source.scheme].answer?.(signed) ?? { id: webhookId(source.name, labels[0].id) };
    } finally {
      reader.release();
    }
  }
}

function label({ name, scheme, keys }: Source, request: SignedRequest): WebhookLabels[] {
  const deliveries = SCHEMES[scheme].verify(request, keys, Date.now());
  const headers = withoutCredentials(request.headers);
  return deliveries.map(({ id, type }, place) => ({
    source: name,
    scheme,
    id: id ? storableId(id) : randomUUID(),
    type: storableType(type),
    http: JSON.stringify(deliveries.length > 1 ? { ...headers, 'paybelt-item': String(place) } : headers),
  }));
}

function withoutCredentials(headers: IncomingHttpHeaders): IncomingHttpHeaders {
  const kept: IncomingHttpHeaders = {};
  for (const name in headers) if (!CREDENTIAL.test(name)) kept[name] = headers[name];
  return kept;
}
