import type { Account } from './account.js';
import type { Intents } from './intents.js';
import { listPage } from './parameters.js';
import type { Refunds } from './refunds.js';
import { errorReply, faultReply, found, invalidRequest, missing, type Reply } from './reply.js';

export interface ApiRequest {
  method: string;
  path: string;
  /** The body of a POST, or the query of a GET. */
  form: URLSearchParams;
  idempotencyKey?: string;
}

/** How the secret key is wrong, in each of the ways in which Stripe's answers differ. */
export type KeyProblem = 'revoked' | 'other_mode' | 'other_account';

const PATH = /^\/v1\/(payment_intent|refund|dispute)s(?:\/(\w+)(?:\/(\w+))?)?$/;

/** The part of Stripe's API that Paybelt uses: its routes, idempotency keys and rate limit. */
export class Api {
  keyProblem?: KeyProblem;
  /** Requests a second for each endpoint. */
  rateLimit = Infinity;
  rateLimited = 0;
  private readonly replies = new Map<string, { request: string; reply: Reply }>();
  private readonly usage = new Map<string, { second: number; requests: number }>();

  constructor(
    private readonly account: Account,
    private readonly intents: Intents,
    private readonly refunds: Refunds,
  ) {}

  answer(request: ApiRequest): Reply {
    const { method, path, form, idempotencyKey: key } = request;
    if (this.keyProblem) return wrongKeyReply(this.keyProblem, request);
    if (this.isOverLimit(`${method} ${path.replace(/_[0-9a-f]{24}/, '')}`)) return faultReply(429);
    if (method !== 'POST' || key === undefined) return this.route(request);

    const text = `${path} ${form}`;
    const known = this.replies.get(key);
    if (known?.request === text)
      return { status: known.reply.status, body: known.reply.body, replayed: true };
    if (known) return errorReply(400, 'idempotency_error', 'This key was used with other parameters');
    const reply = this.route(request);
    if (!reply.unsaved) this.replies.set(key, { request: text, reply });
    return reply;
  }

  forgetKeys(): void {
    this.replies.clear();
  }

  private isOverLimit(endpoint: string): boolean {
    const second = Math.floor(performance.now() / 1000);
    if (this.usage.get(endpoint)?.second !== second) this.usage.set(endpoint, { second, requests: 0 });
    const isOver = ++this.usage.get(endpoint)!.requests > this.rateLimit;
    if (isOver) this.rateLimited++;
    return isOver;
  }

  private route({ method, path, form }: ApiRequest): Reply {
    const [, kind, id, action] = PATH.exec(path) ?? [];
    const route = `${method} ${kind} ${id === 'search' ? id : (action ?? (id ? 'one' : 'all'))}`;
    switch (route) {
      case 'POST payment_intent all':
        return this.intents.create(form);
      case 'GET payment_intent all':
        return listPage(this.account.all('payment_intent'), form);
      case 'GET payment_intent search': {
        const [, paymentId = ''] = /^metadata\['paybelt_id'\]:'(\w+)'$/.exec(form.get('query') ?? '') ?? [];
        const data = this.account.all('payment_intent', paymentId);
        return found({ object: 'search_result', data, has_more: false });
      }
      case 'POST refund all':
        return this.refunds.create(form);
      case 'GET refund all':
        return this.refunds.list(form);
    }
    const object = this.account.get(kind as 'payment_intent', id);
    if (id && !object) return missing(kind, id, 'id');
    switch (route) {
      case `GET ${kind} one`:
        return found(object!);
      case 'POST payment_intent confirm':
        return this.intents.confirm(object!, form);
      case 'POST payment_intent capture':
        return this.intents.capture(object!, form);
      case 'POST payment_intent cancel':
        return this.intents.cancel(object!, form.get('cancellation_reason'));
      default:
        return invalidRequest(404, 'resource_missing', 'The simulator has no such route');
    }
  }
}

export function wrongKeyReply(problem: KeyProblem, { path, form }: ApiRequest): Reply {
  if (problem === 'revoked') {
    return errorReply(401, 'invalid_request_error', 'Invalid API Key provided: sk_test_****1234');
  }
  if (path.endsWith('/search')) return found({ object: 'search_result', data: [], has_more: false });
  const hint = '; a similar object exists in live mode, but a test mode key was used to make this request.';
  const message = `No such object${problem === 'other_mode' ? hint : ''}`;
  return form.has('payment_method')
    ? invalidRequest(400, 'resource_missing', message, 'payment_method')
    : invalidRequest(404, 'resource_missing', message, 'id');
}
