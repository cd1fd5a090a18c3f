import type { Charge, PaymentProvider, ProviderAnswer } from '#payments';

interface Order {
  state: 'open' | 'approved' | 'paid' | 'closed';
  /** The ids of the completions that were sent. */
  completions: string[];
  details?: unknown;
}

/** A provider whose checkout takes money only in `complete`, and cannot be closed at its end. */
export class Wallet implements PaymentProvider {
  readonly name = 'wallet';
  readonly keyLifetimeMs = 60_000;
  readonly keyLifetimesMs = { complete: 6 * 3_600_000 };
  readonly livemode = false;
  readonly checkouts = ['hosted'] as const;
  readonly optionNames = ['brand'];
  readonly orders = new Map<string, Order>();
  readonly charges = new Map<string, Charge>();
  /** Answers the next completion in place of the order, which that one then never reaches. */
  intercept?: () => Promise<ProviderAnswer>;

  async charge(charge: Charge): Promise<ProviderAnswer> {
    this.charges.set(charge.id, charge);
    if (!this.orders.has(charge.id)) this.orders.set(charge.id, { state: 'open', completions: [] });
    return { ...(await this.check(charge)), data: { order: `order-of-${charge.id}` } };
  }

  async check({ id }: Charge): Promise<ProviderAnswer> {
    const state = this.orders.get(id)?.state;
    if (!state) return { status: 'never_received' };
    if (state === 'open')
      return { status: 'requires_action', nextAction: { redirectUrl: `https://wallet.example/${id}` } };
    return { status: ({ approved: 'approved', paid: 'succeeded', closed: 'canceled' } as const)[state] };
  }

  complete: NonNullable<PaymentProvider['complete']> = ({ id, details, charge }) => {
    const order = this.orders.get(charge.data!.order.replace('order-of-', ''))!;
    order.completions.push(id);
    order.details = details;
    const { intercept } = this;
    this.intercept = undefined;
    if (intercept) return intercept();
    if (order.state === 'approved') order.state = 'paid';
    return this.check(charge);
  };

  cancel: NonNullable<PaymentProvider['cancel']> = async ({ charge }) => {
    const answer = await this.check(charge);
    return ['succeeded', 'never_received'].includes(answer.status) ? answer : { status: 'canceled' };
  };

  parseWebhook: PaymentProvider['parseWebhook'] = ({ body }) => JSON.parse(body!).records;

  set(id: string, state: Order['state']) {
    this.orders.get(id)!.state = state;
  }
}
