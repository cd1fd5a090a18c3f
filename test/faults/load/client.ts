import { setTimeout as sleep } from 'node:timers/promises';
import { Agent, request } from 'undici';
import { signTestWebhook } from '#webhooks';
import { ADMIN_KEY, API_KEY } from '../../support/keys.js';
import type { Change, History, Operation, RequestKind } from './history.js';
import { sampleCheckout, samplePayment, sampleWebhook } from './samples.js';

export const WEBHOOK_SOURCE = {
  name: 'shop',
  scheme: 'standard',
  secret: `whsec_${btoa('the shop signs with this')}`,
};

/** Above the three seconds within which a gateway answers 503. */
const ANSWER_TIMEOUT_MS = 4000;
const RETRY_PAUSE_MS = 50;

export interface SendOptions {
  /** Makes one attempt, and lives with not knowing. */
  impatient?: boolean;
  /** Null sends no key. */
  key?: string | null;
  /** Makes the request one that must be refused, with this status. */
  refusal?: 400 | 401 | 422;
}

interface Post {
  kind?: RequestKind;
  path: string;
  headers: Record<string, string>;
  body: string | Buffer;
}

export function paymentsOf({ first, count, charged, manual }: Operation) {
  return Array.from({ length: count }, (_, place) => {
    const payment = samplePayment(first + place, place < charged);
    return {
      ...payment,
      ...(payment.provider === 'paypal' && sampleCheckout(first + place)),
      ...(manual && { capture: 'manual' }),
    };
  });
}

export function keyOf(operation: Operation) {
  return `key-${operation.first}`;
}

/** A careful user of the API: it retries with the same key, on the next gateway, and writes down what it hears. */
export class Client {
  private readonly dispatcher = new Agent();
  private attempts = 0;

  constructor(
    private readonly gateways: string[],
    private readonly history: History,
    private readonly timeoutMs = ANSWER_TIMEOUT_MS,
  ) {}

  async pay(operation: Operation, { key = keyOf(operation), ...options }: SendOptions = {}) {
    const payments = paymentsOf(operation);
    if (options.refusal === 400) payments.at(-1)!.amount = '1.00005';
    const isBatch = payments.length > 1;
    const post: Post = {
      kind: isBatch ? 'batch' : 'payment',
      path: isBatch ? '/payments/batch' : '/payments',
      headers: {
        'content-type': 'application/json',
        authorization: `Bearer ${options.refusal === 401 ? [...API_KEY].reverse().join('') : API_KEY}`,
        ...(key && { 'idempotency-key': key }),
      },
      body: JSON.stringify(isBatch ? { payments } : payments[0]),
    };
    const answer = await this.send(operation, post, 202, options);
    if (answer === undefined) return;
    const receipts: { id: string }[] = isBatch ? JSON.parse(answer).payments : [JSON.parse(answer)];
    this.history.acknowledgePayments(
      operation,
      receipts.map(({ id }) => id),
    );
  }

  async deliverWebhook(operation: Operation, options: SendOptions = {}) {
    const { name, scheme, secret } = WEBHOOK_SOURCE;
    const signer = { scheme, secret: options.refusal ? `whsec_${btoa('a forger signs with this')}` : secret };
    const { headers, body } = signTestWebhook({ ...signer, ...sampleWebhook(operation.first) });
    const answer = await this.send(
      operation,
      { kind: 'webhook', path: `/webhooks/${name}`, headers, body },
      200,
      options,
    );
    if (answer !== undefined) operation.outcome = 'acknowledged';
  }

  /** Competing changes may be refused, so 409 and 422 are right answers too. */
  async change(change: Change) {
    const { kind, payment, key, amount } = change;
    const post: Post = {
      kind,
      path: `/payments/${payment}/${kind === 'refund' ? 'refunds' : kind}`,
      headers: {
        'content-type': 'application/json',
        authorization: `Bearer ${API_KEY}`,
        'idempotency-key': key,
      },
      body: JSON.stringify(kind === 'capture' ? { amount } : { amount, reason: key }),
    };
    const answer = await this.untilAnswered(post, false, change);
    if (!answer) return;
    if (answer.status === 202) return this.history.acknowledgeChange(change, JSON.parse(answer.text).id);
    if (![409, 422].includes(answer.status))
      return void this.history.wrongAnswers.push(
        `the ${kind} of ${payment} got ${answer.status}: ${answer.text}`,
      );
    change.refusal = JSON.parse(answer.text).code;
    // An earlier attempt that got no answer may still take effect, whatever the last one was told.
    if (change.outcome === 'unknown' && !answer.isRetry) change.outcome = 'refused';
  }

  /** A failover of Redis can lose an erasure that is only accepted, so a 202 is a promise only with `isQueueSafe`. */
  async erase(id: string, { isQueueSafe }: { isQueueSafe: boolean }) {
    const { erasures, wrongAnswers } = this.history;
    erasures.set(id, 'asked');
    const headers = { authorization: `Bearer ${ADMIN_KEY}` };
    const answer = await this.untilAnswered({ path: `/admin/payments/${id}/redact`, headers, body: '' });
    if (answer?.status === 200 || (answer?.status === 202 && isQueueSafe)) erasures.set(id, 'promised');
    else if (answer && answer.status !== 202) wrongAnswers.push(`the erasure of ${id} got ${answer.status}`);
  }

  /** Ends the retries that are under way, whose outcomes stay unknown. */
  close() {
    return this.dispatcher.destroy();
  }

  /** Resolves to the body of the answer, if that was the accepting one. */
  private async send(
    operation: Operation,
    post: Post,
    accepted: number,
    { impatient, refusal }: SendOptions,
  ) {
    const answer = await this.untilAnswered(post, impatient, operation);
    if (!answer) return undefined;
    const { status, text } = answer;
    if (status !== (refusal ?? accepted))
      this.history.wrongAnswers.push(`${post.path} answered ${status} to number ${operation.first}: ${text}`);
    if (status === refusal) operation.outcome = 'refused';
    return status === accepted ? text : undefined;
  }

  /** Resolves to the first answer that is not a 503, or to nothing if the client gives up. */
  private async untilAnswered(post: Post, impatient = false, counted?: { attempts: number }) {
    const [first, sentAt] = [this.attempts++, performance.now()];
    for (let gateway = first; !this.dispatcher.destroyed; gateway++) {
      if (counted) counted.attempts++;
      const answer = await this.attempt(this.gateways[gateway % this.gateways.length], post);
      this.history.countStatus(answer.status);
      if (post.kind && gateway === first && [200, 202].includes(answer.status))
        this.history.acceptedAtOnce.set(post.kind, sentAt);
      if (answer.status !== 0 && answer.status !== 503) return { ...answer, isRetry: gateway > first };
      if (impatient) break;
      await sleep(RETRY_PAUSE_MS);
    }
    return undefined;
  }

  private async attempt(gateway: string, { path, headers, body }: Post) {
    const { dispatcher } = this;
    try {
      const signal = AbortSignal.timeout(this.timeoutMs);
      const response = await request(gateway + path, { method: 'POST', headers, body, dispatcher, signal });
      return { status: response.statusCode, text: await response.body.text() };
    } catch {
      return { status: 0, text: '' };
    }
  }
}
