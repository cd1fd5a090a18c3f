import type { Reply } from '../scenario.js';
import {
  type Account,
  type Amount,
  amountOf,
  type Authorization,
  type Capture,
  decimalsOf,
  newId,
  type OrderRequest,
  type Sale,
  scriptOf,
  timeOf,
  unitsOf,
} from './account.js';
import { book, openDispute } from './books.js';
import { errorReply, found, notFound, unprocessable } from './reply.js';
import { PAYPAL_SCRIPTS } from './scripts.js';

/** A request either is refused, or has an effect and gives a way to show its result as that is at any later time. */
export type Effect = Reply | (() => Reply);

/** The simulator's orders, authorizations and captures. */
export class Sales {
  constructor(private readonly account: Account) {
    for (const sale of account.all()) {
      this.scheduleEnd(sale);
      for (const capture of sale.captures) this.scheduleOutcome(sale, capture);
    }
  }

  create(request: OrderRequest): Effect {
    const [unit] = request.purchase_units ?? [];
    if (!unit?.amount || !['CAPTURE', 'AUTHORIZE'].includes(request.intent)) {
      return errorReply(400, 'INVALID_REQUEST', 'MISSING_REQUIRED_PARAMETER');
    }
    const error = amountError(unit.amount);
    if (error) return error;
    const sale: Sale = {
      id: newId(),
      request,
      status: 'PAYER_ACTION_REQUIRED',
      script: PAYPAL_SCRIPTS.has(unit.description ?? '') ? unit.description : undefined,
      authorizations: [],
      captures: [],
      refunds: [],
      disputes: [],
      transactions: [],
    };
    this.account.save(sale);
    this.scheduleEnd(sale);
    return () => this.show(sale);
  }

  show(sale: Sale): Reply {
    return sale.isGone ? notFound() : found(this.account.orderOf(sale));
  }

  /** False if the order no longer waits for its payer. */
  approve(
    sale: Sale,
    { declined = false, script = sale.script }: { declined?: boolean; script?: string } = {},
  ): boolean {
    if (sale.isGone || sale.status === 'COMPLETED') return false;
    Object.assign(sale, { status: 'APPROVED', willBeDeclined: declined, script });
    this.account.save(sale, 'CHECKOUT.ORDER.APPROVED', this.account.orderOf(sale));
    return true;
  }

  complete(sale: Sale, intent: OrderRequest['intent']): Effect {
    const [{ amount, custom_id, invoice_id }] = sale.request.purchase_units;
    if (sale.isGone) return notFound();
    if (intent !== sale.request.intent) return unprocessable('ACTION_DOES_NOT_MATCH_INTENT');
    if (sale.status === 'COMPLETED')
      return unprocessable(intent === 'CAPTURE' ? 'ORDER_ALREADY_CAPTURED' : 'ORDER_ALREADY_AUTHORIZED');
    if (sale.status !== 'APPROVED') return unprocessable('ORDER_NOT_APPROVED');
    if (invoice_id && custom_id && this.account.all(custom_id).some(({ status }) => status === 'COMPLETED')) {
      return unprocessable('DUPLICATE_INVOICE_ID');
    }
    if (sale.willBeDeclined) {
      if (!scriptOf(sale).staysApproved)
        this.account.save(Object.assign(sale, { status: 'PAYER_ACTION_REQUIRED' }));
      return unprocessable('INSTRUMENT_DECLINED');
    }
    Object.assign(sale, { status: 'COMPLETED', isGone: scriptOf(sale).goes === 'once_completed' });
    if (intent === 'CAPTURE') this.newCapture(sale, amount);
    else {
      const authorization: Authorization = { ...this.newPart(sale, amount), status: 'CREATED' };
      sale.authorizations.push(authorization);
      this.account.save(sale, 'PAYMENT.AUTHORIZATION.CREATED', authorization);
    }
    return () => this.show(sale);
  }

  capture(sale: Sale, authorization: Authorization, amount = authorization.amount): Effect {
    if (authorization.status === 'VOIDED') return unprocessable('AUTHORIZATION_VOIDED');
    if (authorization.status === 'EXPIRED') return unprocessable('AUTHORIZATION_EXPIRED');
    if (authorization.status !== 'CREATED') return unprocessable('AUTHORIZATION_ALREADY_CAPTURED');
    const error = amountError(amount, authorization.amount.currency_code);
    if (error) return error;
    if (unitsOf(amount) > unitsOf(authorization.amount)) return unprocessable('MAX_CAPTURE_AMOUNT_EXCEEDED');
    authorization.status = 'CAPTURED';
    const capture = this.newCapture(sale, amount, authorization.id);
    return () => found(capture, 201);
  }

  void(sale: Sale, authorization: Authorization, status: 'VOIDED' | 'EXPIRED' = 'VOIDED'): Effect {
    if (authorization.status !== 'CREATED') {
      return unprocessable(authorization.status === 'CAPTURED' ? 'PREVIOUSLY_CAPTURED' : 'PREVIOUSLY_VOIDED');
    }
    authorization.status = status;
    this.account.save(sale, 'PAYMENT.AUTHORIZATION.VOIDED', authorization);
    return () => found(authorization);
  }

  private newPart(sale: Sale, amount: Amount, authorization_id?: string): Omit<Capture, 'status'> {
    const [{ custom_id, invoice_id }] = sale.request.purchase_units;
    const supplementary_data = { related_ids: { order_id: sale.id, authorization_id } };
    return {
      id: newId(),
      amount,
      custom_id,
      invoice_id,
      create_time: timeOf(),
      update_time: timeOf(),
      supplementary_data,
    };
  }

  private newCapture(sale: Sale, amount: Amount, authorizationId?: string): Capture {
    const capture: Capture = { ...this.newPart(sale, amount, authorizationId), status: 'PENDING' };
    sale.captures.push(capture);
    if (scriptOf(sale).pending) {
      capture.status_details = { reason: 'ECHECK' };
      this.account.save(sale, 'PAYMENT.CAPTURE.PENDING', capture);
      this.scheduleOutcome(sale, capture);
    } else this.settle(sale, capture, 'COMPLETED');
    return capture;
  }

  private settle(sale: Sale, capture: Capture, status: 'COMPLETED' | 'DECLINED'): void {
    Object.assign(capture, { status, status_details: undefined, update_time: timeOf() });
    if (status === 'DECLINED') {
      for (const authorization of sale.authorizations) authorization.status = 'CREATED';
      return this.account.save(sale, 'PAYMENT.CAPTURE.DECLINED', capture);
    }
    const units = unitsOf(capture.amount);
    const fee = amountOf(-Math.min(Math.round(units * 0.0349) + 49, units), capture.amount.currency_code);
    book(
      sale,
      'T0006',
      capture.id,
      capture.amount,
      capture.supplementary_data?.related_ids?.authorization_id,
      fee,
    );
    this.account.save(sale, 'PAYMENT.CAPTURE.COMPLETED', capture);
    if (scriptOf(sale).disputed) openDispute(this.account, sale, capture, capture.amount);
  }

  private scheduleOutcome(sale: Sale, capture: Capture): void {
    const { pending } = scriptOf(sale);
    if (pending && capture.status === 'PENDING')
      this.account.scenario.later(() => this.settle(sale, capture, pending));
  }

  private scheduleEnd(sale: Sale): void {
    if (scriptOf(sale).goes !== 'later') return;
    this.account.scenario.later(
      () => sale.status !== 'COMPLETED' && this.account.save(Object.assign(sale, { isGone: true })),
    );
  }
}

export function amountError({ value, currency_code }: Amount, currency = currency_code): Reply | undefined {
  if (currency !== currency_code) return unprocessable('CURRENCY_MISMATCH');
  // A sample of the currencies that PayPal lacks, kept apart from the adapter's list.
  if (['INR', 'KWD', 'NGN'].includes(currency)) return unprocessable('CURRENCY_NOT_SUPPORTED');
  if (!/^\d+(\.\d{1,2})?$/.test(value)) return unprocessable('DECIMAL_PRECISION');
  if (decimalsOf(currency) === 0 && value.includes('.')) return unprocessable('DECIMALS_NOT_SUPPORTED');
  return /[1-9]/.test(value) ? undefined : unprocessable('CANNOT_BE_ZERO_OR_NEGATIVE');
}
