import { randomUUID } from 'node:crypto';
import { Injectable, Logger, type OnApplicationShutdown } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import {
  auditIdPrefix,
  Clock,
  queueConnection,
  RedisQueueClient,
  Settings,
  UnavailableError,
} from '#platform';
import { AUDIT_QUEUE, type AuditMessage } from '#topology';
import { GATEWAY_QUEUES } from '../gateway-queues.js';

declare module 'fastify' {
  interface FastifyRequest {
    /** Set on an audited route, just before its handler runs. */
    auditEntry?: AuditMessage;
    /** The entry is in the queue together with the request, and says that the answer was 202. */
    isAuditQueued?: boolean;
  }
}

const MAX_TEXT = 2000;
/** Any other parameter may name a payer, and an erasure would not find it. */
const SHOWN_PARAMETERS = new Set([
  'from',
  'to',
  'tz',
  'status',
  'currency',
  'client',
  'payment_mode',
  'dry_run',
  'purge',
  'kind',
  'provider',
  'payout',
]);

/**
 * Records each change of money, admin change and export before it runs, so that none goes unrecorded. The record travels through
 * the queue, which lets an operator act while MySQL is down.
 */
@Injectable()
export class Auditor implements OnApplicationShutdown {
  private readonly logger = new Logger('Audit');
  // This needs its own client, because an operator must be able to discard dead letters when Redis is full.
  private readonly queue: RedisQueueClient;

  constructor(
    settings: Settings,
    private readonly clock: Clock,
  ) {
    this.queue = new RedisQueueClient({ ...queueConnection(settings, GATEWAY_QUEUES), whenFull: 'overflow' });
  }

  readonly recordAttempt = async (request: FastifyRequest): Promise<void> => {
    const entry = this.toEntry(request);
    if (!isRoutine(request)) {
      await this.queue.enqueue(AUDIT_QUEUE, entry).catch(() => {
        throw new UnavailableError('Redis did not confirm the audit record, so nothing was changed');
      });
    }
    request.auditEntry = entry;
  };

  readonly recordOutcome = async (request: FastifyRequest, reply: FastifyReply): Promise<void> => {
    const status = reply.statusCode;
    const entry = request.auditEntry;
    if (!entry) return;
    const { client, operator: key, method, path, request_id } = entry;
    if (!isRoutine(request))
      this.logger.log('Admin change', { client, key, method, path, status, request_id });
    else if (request.isAuditQueued ? status === 202 : status >= 400) return;
    this.queue
      .enqueue(AUDIT_QUEUE, { ...entry, status, details: request.auditDetails })
      .catch((error: unknown) => this.logger.warn('The outcome was not recorded', { request_id, error }));
  };

  async onApplicationShutdown(): Promise<void> {
    await this.queue.close();
  }

  private toEntry(request: FastifyRequest): AuditMessage {
    const at = this.clock.date();
    // A refund's reason and metadata may name the payer, and the refund itself keeps them.
    const input = request.routeOptions.config.changesMoney ? undefined : describeInput(request);
    return {
      id: auditIdPrefix(at.getTime()) + randomUUID().replaceAll('-', '').slice(-16),
      at: at.toISOString(),
      client: request.client.name,
      operator: request.client.keyName,
      method: request.method,
      path: request.url.split('?')[0].slice(0, MAX_TEXT),
      body: input?.slice(0, MAX_TEXT) ?? null,
      request_id: request.id,
      status: null,
    };
  }
}

/**
 * An app can send thousands of refunds a second, and goes on retrying while Redis is full. So its change of money
 * is recorded only if it was accepted, and its entry travels in the request's own message.
 */
function isRoutine({ client, routeOptions }: FastifyRequest): boolean {
  return client.role === 'app' && routeOptions.config.changesMoney === true;
}

/** The body or, for a request without one such as an export, the query. */
function describeInput({ body, query }: FastifyRequest): string | undefined {
  if (body !== undefined) return JSON.stringify(body, withoutSecrets);
  const parameters = Object.entries(query as object).map(([name, value]) => [
    name,
    SHOWN_PARAMETERS.has(name) ? value : '[hidden]',
  ]);
  return parameters.length > 0 ? JSON.stringify(Object.fromEntries(parameters)) : undefined;
}

// The path and query of an endpoint's URL are often its password.
function withoutSecrets(name: string, value: unknown): unknown {
  if (/secret|password|token|headers|metadata|_name$/i.test(name)) return '[hidden]';
  if (name !== 'url') return value;
  return typeof value === 'string' && URL.canParse(value) ? `${new URL(value).origin}/…` : '[hidden]';
}
