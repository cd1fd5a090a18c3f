import type Stripe from 'stripe';
import type { Reply } from '../scenario.js';
import type { Account, Kind } from './account.js';
import type { Intents } from './intents.js';
import type { Intent, Session } from './objects.js';
import { listPage, mergedMetadata, paramsOf } from './parameters.js';
import type { Refunds } from './refunds.js';
import { errorReply, faultReply, found, invalidRequest, missing } from './reply.js';
import type { Sessions } from './sessions.js';

export interface ApiRequest {
  method: string;
  path: string;
  /** The body of a POST, or the query of a GET. */
  form: URLSearchParams;
  idempotencyKey?: string;
}

const PATH = /^\/v1\/(checkout\/session|[a-z_]+)s(?:\/(\w+)(?:\/(\w+))?)?$/;

/** The part of Stripe's API that Paybelt uses: its routes, idempotency keys, expansions and rate limit. */
export class Api {
  /** Has every request refused, as with a key that was revoked. */
  isKeyRevoked = false;
  /** Requests a second for each endpoint. */
  rateLimit = Infinity;
  rateLimited = 0;
  private readonly replies = new Map<string, { request: string; reply: Reply }>();
  private readonly usage = new Map<string, { second: number; requests: number }>();

  constructor(
    private readonly account: Account,
    private readonly intents: Intents,
    private readonly sessions: Sessions,
    private readonly refunds: Refunds,
  ) {}

  answer(request: ApiRequest, isKeyRight: boolean): Reply {
    const { method, path, form, idempotencyKey: key } = request;
    if (this.isKeyRevoked || !isKeyRight) {
      return errorReply(401, 'invalid_request_error', 'Invalid API Key provided: sk_test_****1234');
    }
    if (this.isOverLimit(`${method} ${path.replace(/_[0-9a-f]{24}/, '')}`)) return faultReply(429);
    if (method !== 'POST' || key === undefined) return this.expanded(this.route(request), form);

    const text = `${path} ${form}`;
    const known = this.replies.get(key);
    if (known?.request === text)
      return { status: known.reply.status, body: known.reply.body, replayed: true };
    if (known) return errorReply(400, 'idempotency_error', 'This key was used with other parameters');
    const reply = this.expanded(this.route(request), form);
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
    if (path === '/v1/account') return found({ id: this.account.options.id, object: 'account' });
    const [, resource = '', id, action = ''] = PATH.exec(path) ?? [];
    const kind = resource.replace('/', '.') as Kind;
    if (id === undefined || id === 'search')
      return this.routeCollection(`${method} ${kind}${id ? ' search' : ''}`, form);
    const object = this.account.get(kind, id);
    if (!object) return missing(kind, id, 'id');
    switch (`${method} ${kind} ${action}`.trim()) {
      case `GET ${kind}`:
        return found(object);
      case 'POST payment_intent':
        return this.intents.update(object as Intent, paramsOf<Stripe.PaymentIntentUpdateParams>(form));
      case 'POST payment_intent confirm':
        return this.intents.confirm(object as Intent, paramsOf<Stripe.PaymentIntentConfirmParams>(form));
      case 'POST payment_intent capture':
        return this.intents.capture(object as Intent, paramsOf<Stripe.PaymentIntentCaptureParams>(form));
      case 'POST payment_intent cancel':
        return this.intents.cancel(
          object as Intent,
          paramsOf<Stripe.PaymentIntentCancelParams>(form).cancellation_reason,
        );
      case 'POST checkout.session expire':
        return this.sessions.expire(object as Session);
      default:
        return noSuchRoute();
    }
  }

  private routeCollection(route: string, form: URLSearchParams): Reply {
    const { account } = this;
    switch (route) {
      case 'POST payment_intent':
        return this.intents.create(paramsOf<Stripe.PaymentIntentCreateParams>(form));
      case 'POST checkout.session':
        return this.sessions.create(paramsOf<Stripe.Checkout.SessionCreateParams>(form));
      case 'POST refund':
        return this.refunds.create(paramsOf<Stripe.RefundCreateParams>(form));
      case 'POST customer':
        return found(
          this.sessions.newCustomer(mergedMetadata(paramsOf<Stripe.CustomerCreateParams>(form).metadata)),
        );
      case 'GET payment_intent search': {
        const [, paymentId = ''] = /^metadata\['paybelt_id'\]:'(\w+)'$/.exec(form.get('query') ?? '') ?? [];
        return found({
          object: 'search_result',
          data: account.all('payment_intent', paymentId),
          has_more: false,
        });
      }
      case 'GET checkout.session': {
        const intentId = form.get('payment_intent');
        return listPage(
          account.all('checkout.session').filter((each) => !intentId || each.payment_intent === intentId),
          form,
        );
      }
      case 'GET balance_transaction': {
        const payoutId = form.get('payout');
        return listPage(
          account.all('balance_transaction').filter((each) => !payoutId || each.payout === payoutId),
          form,
        );
      }
      case 'GET refund':
        return this.refunds.list(form);
      case 'GET payment_intent':
      case 'GET dispute':
      case 'GET payout':
        return listPage(account.all(route.slice('GET '.length) as Kind), form);
      default:
        return noSuchRoute();
    }
  }

  /** Puts related objects in place of their ids, along each path that the request names. */
  private expanded(reply: Reply, form: URLSearchParams): Reply {
    const expand = (value: unknown, [field, ...rest]: string[]): void => {
      if (Array.isArray(value)) return value.forEach((each) => expand(each, [field, ...rest]));
      if (field === undefined || typeof value !== 'object' || value === null) return;
      const object = value as Record<string, unknown>;
      if (typeof object[field] === 'string')
        object[field] = structuredClone(this.account.find(object[field]));
      expand(object[field], rest);
    };
    for (const [name, path] of form) if (name.startsWith('expand[')) expand(reply.body, path.split('.'));
    return reply;
  }
}

function noSuchRoute(): Reply {
  return invalidRequest(404, 'resource_missing', 'The simulator has no such route');
}
