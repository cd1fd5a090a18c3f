import {
  type Cancellation,
  type Capture as CaptureRequest,
  type Charge,
  type CheckCall,
  type Completion,
  type ProviderAnswer,
  ProviderError,
} from '#payments';
import { toPayPalAmount } from './amounts.js';
import { answerOfAuthorization, answerOfCapture, answerOfOrder } from './answers.js';
import { isRefusal, type PayPalApi, PayPalError } from './api.js';
import type { Authorization, Capture, Order } from './objects.js';
import { orderRequest } from './parameters.js';
import { AUTHORIZATIONS, CAPTURES, ORDERS } from './paths.js';

/** The refusals after which the payer can approve the same order again. */
const BACK_TO_THE_PAYER = ['INSTRUMENT_DECLINED', 'ORDER_NOT_APPROVED', 'PAYER_ACTION_REQUIRED'];
const EXPIRED: ProviderAnswer = { status: 'canceled', reason: 'expired' };

/** A charge is an order. Creating and approving it move no money: only `complete` does. */
export class PayPalOrders {
  constructor(
    private readonly api: PayPalApi,
    private readonly clientId: string,
  ) {}

  async charge(charge: Charge, signal: AbortSignal): Promise<ProviderAnswer> {
    if (charge.data?.order) return this.check(charge, { signal, mayBeRestored: true });
    const amount = toPayPalAmount(charge);
    if (!amount) return { status: 'failed', reason: 'amount_not_expressible' };
    let order: Order;
    try {
      order = await this.api.post<Order>(ORDERS, charge.id, orderRequest(charge, amount), signal);
    } catch (error) {
      if (!isRefusal(error) || error.reason === 'DUPLICATE_INVOICE_ID') throw error;
      return { status: 'failed', ...error.described };
    }
    // A replay gives the order as it is now, which may be paid.
    const url = approvalUrlOf(order);
    const data = { order: order.id, ...(url && { url }) };
    const answer = answerOfOrder(order) ?? this.askPayer({ ...charge, data });
    return { ...answer, data: { ...data, ...answer.data } };
  }

  async check(charge: Charge, { signal, mayBeRestored }: CheckCall): Promise<ProviderAnswer> {
    // Sending again finds the order by its key. After that key's life, the order's invoice stops a second capture.
    if (!charge.data?.order && !charge.providerId) return { status: 'never_received' };
    const answer = await this.lookUp(charge, signal);
    if (!answer && mayBeRestored) throw new ProviderError('order_not_found');
    return answer ?? EXPIRED;
  }

  async complete({ id, charge }: Completion, signal: AbortSignal): Promise<ProviderAnswer> {
    if (!charge.data?.order) throw new ProviderError('order_unknown');
    const action = charge.capture === 'manual' ? 'authorize' : 'capture';
    try {
      const order = await this.api.post<Order>(`${ORDERS}/${charge.data.order}/${action}`, id, {}, signal);
      return answerOfOrder(order) ?? this.askPayer(charge, order);
    } catch (error) {
      // An earlier call may have captured the order before it went, so Paybelt believes this only of the first.
      if (error instanceof PayPalError && error.statusCode === 404) return EXPIRED;
      if (!isRefusal(error)) throw error;
      return this.afterRefusedCompletion(charge, error, signal);
    }
  }

  async capture(capture: CaptureRequest, signal: AbortSignal): Promise<ProviderAnswer> {
    const { id, charge } = capture;
    const amount = toPayPalAmount(capture);
    // Without an amount, PayPal would capture everything.
    if (!amount) return { status: 'authorized', reason: 'amount_not_expressible' };
    const authorization =
      charge.data?.authorization ?? (await this.stateOf(charge, signal)).data?.authorization;
    if (!authorization) return this.stateOf(charge, signal);
    try {
      const path = `${AUTHORIZATIONS}/${authorization}/capture`;
      const answer = answerOfCapture(
        await this.api.post<Capture>(path, id, { amount, final_capture: true }, signal),
      );
      return answer.status === 'failed'
        ? { ...(await this.stateOf(charge, signal)), reason: answer.reason }
        : answer;
    } catch (error) {
      if (!isRefusal(error)) throw error;
      if (error.reason === 'AUTHORIZATION_EXPIRED') return EXPIRED;
      return this.afterRefusal(charge, error, signal);
    }
  }

  async cancel({ id, charge }: Cancellation, signal: AbortSignal): Promise<ProviderAnswer> {
    const state = await this.check(charge, { signal, mayBeRestored: false });
    // PayPal cannot close an order. It is closed by never being completed, which Paybelt sees to.
    if (['never_received', 'requires_action', 'approved'].includes(state.status))
      return { status: 'canceled' };
    if (state.status !== 'authorized') return state;
    try {
      await this.api.post(`${AUTHORIZATIONS}/${state.data!.authorization}/void`, id, {}, signal);
      return { status: 'canceled' };
    } catch (error) {
      if (!isRefusal(error)) throw error;
      return this.afterRefusal(charge, error, signal);
    }
  }

  /** Undefined if PayPal no longer shows the order, and nothing is known to have come of it. */
  private async lookUp(charge: Charge, signal: AbortSignal): Promise<ProviderAnswer | undefined> {
    const { order: orderId, authorization: authorizationId, capture } = charge.data ?? {};
    const order = orderId && (await this.api.find<Order>(ORDERS, orderId, signal));
    if (order) return answerOfOrder(order) ?? this.askPayer(charge, order);

    const captureId = charge.providerId ?? capture;
    const captured = captureId
      ? answerOfCapture(await this.api.get(`${CAPTURES}/${captureId}`, signal))
      : undefined;
    if (!authorizationId || (captured && captured.status !== 'failed')) return captured;
    return answerOfAuthorization(
      await this.api.get<Authorization>(`${AUTHORIZATIONS}/${authorizationId}`, signal),
    );
  }

  /** For a charge that may have moved money, so that an order which is gone proves nothing. */
  private stateOf(charge: Charge, signal: AbortSignal): Promise<ProviderAnswer> {
    return this.check(charge, { signal, mayBeRestored: true });
  }

  private async afterRefusal(
    charge: Charge,
    error: PayPalError,
    signal: AbortSignal,
  ): Promise<ProviderAnswer> {
    const answer = await this.stateOf(charge, signal);
    return answer.status === 'authorized' ? { ...answer, ...error.described } : answer;
  }

  private async afterRefusedCompletion(
    charge: Charge,
    error: PayPalError,
    signal: AbortSignal,
  ): Promise<ProviderAnswer> {
    if (error.reason === 'ORDER_EXPIRED') return EXPIRED;
    if (BACK_TO_THE_PAYER.includes(error.reason)) return { ...this.askPayer(charge), ...error.described };
    const answer = await this.stateOf(charge, signal);
    if (answer.status !== 'approved' && answer.status !== 'requires_action') return answer;
    // These two say that the payment was made, by a call or an order that does not show here.
    if (error.reason.startsWith('ORDER_ALREADY_') || error.reason === 'DUPLICATE_INVOICE_ID') throw error;
    return { status: 'failed', ...error.described };
  }

  private askPayer({ checkout, data = {} }: Charge, order?: Order): ProviderAnswer {
    const nextAction =
      checkout === 'embedded'
        ? { clientSecret: data.order, data: { order_id: data.order, client_id: this.clientId } }
        : { redirectUrl: (order && approvalUrlOf(order)) ?? data.url };
    return { status: 'requires_action', nextAction };
  }
}

function approvalUrlOf({ links = [] }: Order): string | undefined {
  return links.find(({ rel }) => rel === 'payer-action' || rel === 'approve')?.href;
}
