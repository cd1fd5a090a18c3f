import { randomBytes } from 'node:crypto';
import { Injectable, Logger, type OnApplicationShutdown } from '@nestjs/common';
import type { FastifyReply, FastifyRequest } from 'fastify';
import { Problem, queueConnection, RedisQueueClient, Settings } from '#platform';
import { AUDIT_QUEUE, type AuditMessage, QUEUE_LAYOUT } from '#topology';

const MAX_TEXT = 2000;

/**
 * Records each admin change before it runs, so none is made unrecorded. The record goes through the queue
 * like all else, which lets an operator act while MySQL is down.
 */
@Injectable()
export class Auditor implements OnApplicationShutdown {
  private readonly logger = new Logger('Audit');
  private readonly attempts = new WeakMap<FastifyRequest, AuditMessage>();
  // A client of its own, since discarding dead letters has to work on a full Redis.
  private readonly queue: RedisQueueClient;

  constructor(settings: Settings) {
    this.queue = new RedisQueueClient({ ...queueConnection(settings, QUEUE_LAYOUT), whenFull: 'overflow' });
  }

  readonly recordAttempt = async (request: FastifyRequest): Promise<void> => {
    const at = new Date();
    const entry: AuditMessage = {
      id: at.getTime().toString(16).padStart(12, '0') + randomBytes(8).toString('hex'),
      at: at.toISOString(),
      operator: request.operator,
      method: request.method,
      path: request.url.split('?')[0].slice(0, MAX_TEXT),
      body:
        request.body === undefined ? null : JSON.stringify(request.body, withoutSecrets).slice(0, MAX_TEXT),
      request_id: request.id,
      status: null,
    };
    await this.queue.enqueue(AUDIT_QUEUE, entry).catch(() => {
      throw new Problem(503, 'Redis did not confirm the audit record, so nothing was changed', {
        headers: { 'retry-after': '1' },
      });
    });
    this.attempts.set(request, entry);
  };

  readonly recordOutcome = async (request: FastifyRequest, reply: FastifyReply): Promise<void> => {
    const entry = this.attempts.get(request);
    if (!entry) return;
    const { operator: key, method, path, request_id } = entry;
    const status = reply.statusCode;
    this.logger.log('Admin change', { key, method, path, status, request_id });
    this.queue
      .enqueue(AUDIT_QUEUE, { ...entry, status })
      .catch((error: unknown) => this.logger.warn('The outcome was not recorded', { request_id, error }));
  };

  async onApplicationShutdown(): Promise<void> {
    await this.queue.close();
  }
}

// The path and query of an endpoint's URL are often its password.
function withoutSecrets(name: string, value: unknown): unknown {
  if (/secret|password|token/i.test(name)) return '[hidden]';
  if (name !== 'url') return value;
  return typeof value === 'string' && URL.canParse(value) ? `${new URL(value).origin}/…` : '[hidden]';
}
