import { randomBytes } from 'node:crypto';
import type { Faults, Reply } from '../scenario.js';
import type { HttpRequest } from '../simulator-server.js';
import { type Account, type Amount, type OrderRequest, scriptOf } from './account.js';
import { Reports } from './books.js';
import type { RefundRequest, Refunds } from './refunds.js';
import { errorReply, found, notFound } from './reply.js';
import type { Effect, Sales } from './sales.js';
import { PAYPAL_SCRIPTS } from './scripts.js';

const PATH = /^\/v\d\/(?:checkout|payments|customer)\/(\w+)\/([\w-]+)(?:\/(\w+))?$/;
const TOKEN_SECONDS = 32_400;

/** The part of PayPal's API that Paybelt uses: its routes, access tokens and request ids. */
export class Api {
  readonly reports: Reports;
  /** Hears each request and its reply. */
  onExchange?: (request: HttpRequest, reply: Reply) => void;
  private readonly tokens = new Set<string>();
  private readonly results = new Map<string, () => Reply>();

  constructor(
    private readonly account: Account,
    private readonly sales: Sales,
    private readonly refunds: Refunds,
    private readonly identity: { accountId: string; credentials: string },
  ) {
    this.reports = new Reports(account);
  }

  answer(request: HttpRequest): Reply {
    const reply = request.path === '/v1/oauth2/token' ? this.issueToken(request) : this.route(request);
    this.onExchange?.(request, reply);
    return reply;
  }

  forgetKeys(): void {
    this.results.clear();
  }

  expireTokens(): void {
    this.tokens.clear();
  }

  private issueToken({ headers, body }: HttpRequest): Reply {
    const isKnown =
      headers.authorization === `Basic ${Buffer.from(this.identity.credentials).toString('base64')}`;
    if (!isKnown || body !== 'grant_type=client_credentials') {
      return {
        status: 401,
        body: { error: 'invalid_client', error_description: 'Client Authentication failed' },
      };
    }
    const access_token = randomBytes(16).toString('hex');
    this.tokens.add(`Bearer ${access_token}`);
    return found({ access_token, token_type: 'Bearer', expires_in: TOKEN_SECONDS });
  }

  private route(request: HttpRequest): Reply {
    const { method, path, query, headers } = request;
    if (!this.tokens.has(headers.authorization ?? '')) return errorReply(401, 'AUTHENTICATION_FAILURE');
    const body: unknown = JSON.parse(request.body || '{}');
    const once = (name: string, faults: Faults | undefined, act: () => Effect): Reply =>
      this.once(request, name, faults, act);
    switch (`${method} ${path}`) {
      case 'GET /v1/reporting/balances':
        return found({ account_id: this.identity.accountId });
      case 'GET /v1/reporting/transactions':
        return this.reports.transactions(query);
      case 'GET /v1/customer/disputes':
        return this.reports.disputes(query);
      case 'POST /v2/checkout/orders': {
        const { custom_id, description = '' } = (body as Partial<OrderRequest>).purchase_units?.[0] ?? {};
        return once(`create ${custom_id}`, PAYPAL_SCRIPTS.get(description)?.create, () =>
          this.sales.create(body as OrderRequest),
        );
      }
    }

    const [, collection, id = '', action = ''] = PATH.exec(path) ?? [];
    const sale = this.account.saleOf(id);
    if (!sale) return notFound();
    const { faults } = scriptOf(sale);
    const authorization = sale.authorizations.find((each) => each.id === id);
    const capture = sale.captures.find((each) => each.id === id);
    const show = (object: object | undefined): Reply => (object ? found(object) : notFound());
    switch (`${method} ${collection} ${action}`.trim()) {
      case 'GET orders':
        return this.sales.show(sale);
      case 'GET authorizations':
        return show(authorization);
      case 'GET captures':
        return show(capture);
      case 'GET refunds':
        return show(sale.refunds.find((each) => each.id === id));
      case 'GET disputes':
        return show(sale.disputes.find((each) => each.dispute_id === id));
      case 'POST orders capture':
      case 'POST orders authorize':
        return once(path, faults, () =>
          this.sales.complete(sale, action === 'capture' ? 'CAPTURE' : 'AUTHORIZE'),
        );
      case 'POST authorizations capture':
        return once(path, faults, () =>
          authorization
            ? this.sales.capture(sale, authorization, (body as { amount?: Amount }).amount)
            : notFound(),
        );
      case 'POST authorizations void':
        return once(path, faults, () => (authorization ? this.sales.void(sale, authorization) : notFound()));
      case 'POST captures refund': {
        const refund = body as RefundRequest;
        return once(`refund ${refund.custom_id}`, faults, () =>
          capture ? this.refunds.create(sale, capture, refund) : notFound(),
        );
      }
      default:
        return notFound();
    }
  }

  /** A request id that had an effect is answered with the latest state of its result. A refusal is not remembered. */
  private once(
    { path, headers }: HttpRequest,
    name: string,
    faults: Faults | undefined,
    act: () => Effect,
  ): Reply {
    const key = headers['paypal-request-id'] && `${path} ${String(headers['paypal-request-id'])}`;
    return this.account.scenario.withFaults(name, faults, () => {
      const effect = (key && this.results.get(key)) || act();
      if (typeof effect !== 'function') return effect;
      if (key) this.results.set(key, effect);
      return effect();
    });
  }
}
