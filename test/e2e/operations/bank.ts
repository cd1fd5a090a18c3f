import type { PaymentProvider, ProviderAnswer, Refund } from '#payments';

type Answer = (call: string) => ProviderAnswer | Promise<ProviderAnswer>;

/** A provider that notes each call. It answers with its payment method as the status, unless a test sets an answer. */
export class Bank implements PaymentProvider {
  readonly calls: { call: string; id: string; at: number }[] = [];
  readonly answers = new Map<string, Answer>();

  constructor(
    readonly name: string,
    readonly keyLifetimeMs: number,
    readonly reviewAfterMs?: number,
  ) {}

  charge: PaymentProvider['charge'] = (charge) => this.answer('charge', charge.id, charge.paymentMethod);
  check: PaymentProvider['check'] = (charge) => this.answer('check', charge.id, charge.paymentMethod);

  callsOf(id: string) {
    return this.calls.filter((call) => call.id === id).map(({ call }) => call);
  }

  private async answer(call: string, id: string, method: string) {
    this.calls.push({ call, id, at: Date.now() });
    return this.answers.get(method)?.(call) ?? ({ status: method } as ProviderAnswer);
  }
}

/** Pays out every refund that it is sent, with no limit and no keys, so only Paybelt can keep the sum down. */
export class CarelessBank extends Bank {
  readonly payouts: { id: string; payment: string; cents: number }[] = [];
  /** What happens to the answer once a refund is paid out. */
  afterPayout = async (_refund: Refund) => {};

  async refund(refund: Refund): Promise<ProviderAnswer> {
    this.payouts.push({ id: refund.id, payment: refund.charge.id, cents: Number(refund.minorUnits) });
    await this.afterPayout(refund);
    return { status: 'succeeded' };
  }

  async checkRefund({ id }: Refund): Promise<ProviderAnswer> {
    return { status: this.payouts.some((payout) => payout.id === id) ? 'succeeded' : 'never_received' };
  }

  parseWebhook: PaymentProvider['parseWebhook'] = ({ body }) => JSON.parse(body!).records;

  paidOut(payment: string) {
    return this.payouts.reduce((sum, payout) => sum + (payout.payment === payment ? payout.cents : 0), 0);
  }
}
