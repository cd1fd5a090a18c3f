import { randomBytes } from 'node:crypto';
import type {
  Amount,
  Authorization,
  Capture,
  Dispute,
  Order,
  OrderRequest,
  Refund,
  Transaction,
} from '../../../../../libs/providers/src/paypal/objects.js';
import type { Scenario } from '../scenario.js';
import { Store } from '../store.js';
import { PAYPAL_SCRIPTS, type Script } from './scripts.js';

export type { Amount, Authorization, Capture, Dispute, Order, OrderRequest, Refund, Transaction };

/** An order with all that came of it. */
export interface Sale {
  id: string;
  request: OrderRequest;
  status: Order['status'];
  script?: string;
  /** The payer approved with an instrument that will be declined. */
  willBeDeclined?: boolean;
  isGone?: boolean;
  authorizations: Authorization[];
  captures: Capture[];
  /** Reversals are among them, with a negative amount. */
  refunds: Refund[];
  disputes: Dispute[];
  transactions: Transaction[];
}

const WHOLE_CURRENCIES = ['HUF', 'JPY', 'TWD'];

/** What the simulated PayPal account holds. */
export class Account {
  private readonly store: Store<Sale>;
  private readonly byPartId = new Map<string, Sale>();

  constructor(
    readonly scenario: Scenario,
    readonly baseUrl: () => string,
    private readonly onEvent: (type: string, resource: object) => void,
    stateFile?: string,
  ) {
    this.store = new Store((sale) => ['all', `of ${sale.request.purchase_units[0].custom_id}`], stateFile);
    for (const sale of this.all()) this.index(sale);
  }

  /** Oldest first. */
  all(paymentId?: string): Sale[] {
    return this.store.group(paymentId === undefined ? 'all' : `of ${paymentId}`);
  }

  /** By the id of the order, or of one of its authorizations, captures, refunds or disputes. */
  saleOf(id: string): Sale | undefined {
    return this.store.get(id) ?? this.byPartId.get(id);
  }

  /** Keeps a new or changed sale, and sends an event unless its script is silent. */
  save(sale: Sale, event?: string, resource?: object): void {
    this.store.save(sale);
    this.index(sale);
    if (event && !scriptOf(sale).silent) this.onEvent(event, resource!);
  }

  /** The order as the API shows it. */
  orderOf({ id, status, request, authorizations, captures, refunds }: Sale): Order {
    const payments = { authorizations: authorizations.map(alone), captures: captures.map(alone), refunds };
    const isOpen = status === 'PAYER_ACTION_REQUIRED';
    return {
      id,
      status,
      purchase_units: [
        {
          reference_id: 'default',
          ...request.purchase_units[0],
          ...(status === 'COMPLETED' && { payments }),
        },
      ],
      links: isOpen ? [{ rel: 'payer-action', href: `${this.baseUrl()}/checkoutnow/${id}` }] : [],
    };
  }

  private index(sale: Sale): void {
    for (const { id } of [...sale.authorizations, ...sale.captures, ...sale.refunds])
      this.byPartId.set(id, sale);
    for (const { dispute_id } of sale.disputes) this.byPartId.set(dispute_id, sale);
  }
}

function alone<Part extends Authorization | Capture>(part: Part): Part {
  return { ...part, supplementary_data: undefined };
}

export function scriptOf({ script }: Sale): Script {
  return PAYPAL_SCRIPTS.get(script ?? '') ?? {};
}

export function newId(): string {
  return randomBytes(9).toString('hex').slice(1).toUpperCase();
}

/** PayPal's times are whole seconds. */
export function timeOf(time = Date.now()): string {
  return new Date(time).toISOString().replace(/\.\d+/, '');
}

export function decimalsOf(currency: string): number {
  return WHOLE_CURRENCIES.includes(currency) ? 0 : 2;
}

/** In the currency's smallest unit at PayPal. */
export function unitsOf({ value, currency_code }: Amount): number {
  const [whole, fraction = ''] = value.split('.');
  return Number(whole + fraction.padEnd(decimalsOf(currency_code), '0'));
}

export function amountOf(units: number, currency_code: string): Amount {
  const decimals = decimalsOf(currency_code);
  const digits = String(Math.abs(units)).padStart(decimals + 1, '0');
  const value = decimals === 0 ? digits : `${digits.slice(0, -decimals)}.${digits.slice(-decimals)}`;
  return { currency_code, value: units < 0 ? `-${value}` : value };
}
