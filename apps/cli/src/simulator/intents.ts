import { type Account, newId, scriptOf, unixTime } from './account.js';
import type { Dispute, Intent } from './objects.js';
import { amountError, badParameter, chargeError, metadataError, metadataOf } from './parameters.js';
import { errorReply, found, invalidRequest, missing, type Reply } from './reply.js';
import { type Result, SCRIPTS } from './scripts.js';

const DECLINE = {
  type: 'card_error',
  code: 'card_declined',
  decline_code: 'generic_decline',
  message: 'Your card was declined.',
};
const NOT_AUTHENTICATED = {
  type: 'card_error',
  code: 'authentication_required',
  message: 'This card needs its holder to authenticate.',
};

const EVENTS: Partial<Record<Intent['status'], string>> = {
  requires_payment_method: 'payment_failed',
  requires_capture: 'amount_capturable_updated',
};

/** The simulator's PaymentIntents, each following the script of its payment method. */
export class Intents {
  constructor(
    private readonly account: Account,
    private readonly authenticationUrl: (intent: Intent) => string,
  ) {
    for (const intent of account.all('payment_intent')) this.scheduleLater(intent);
  }

  create(form: URLSearchParams): Reply {
    const method = form.get('payment_method') ?? '';
    const script = SCRIPTS.get(method);
    if (!script) return missing('PaymentMethod', method, 'payment_method', 400);
    const [amount, currency] = [Number(form.get('amount')), form.get('currency') ?? ''];
    const error = chargeError(amount, currency) ?? metadataError(form);
    if (error) return error;

    const id = newId('pi');
    const intent: Intent = {
      id,
      object: 'payment_intent',
      amount,
      amount_received: 0,
      automatic_payment_methods: {
        allow_redirects: form.get('automatic_payment_methods[allow_redirects]') ?? 'always',
      },
      cancellation_reason: null,
      capture_method: form.get('capture_method') ?? 'automatic',
      client_secret: newId(`${id}_secret`),
      created: unixTime(),
      currency,
      customer: form.get('customer'),
      description: form.get('description'),
      last_payment_error: null,
      livemode: false,
      metadata: metadataOf(form),
      next_action: null,
      payment_method: method,
      status: 'requires_confirmation',
    };
    return this.account.withFaults(`create ${intent.metadata.paybelt_id}`, script.create, () => {
      this.account.save(intent);
      return found(intent);
    });
  }

  confirm(intent: Intent, form: URLSearchParams): Reply {
    if (intent.status !== 'requires_confirmation') return unexpectedState(intent);
    const returnUrl = form.get('return_url');
    if (!returnUrl && intent.automatic_payment_methods?.allow_redirects === 'always') {
      return badParameter('parameter_missing', 'Redirects need a return_url', 'return_url');
    }
    const { result, confirm } = scriptOf(intent);
    return this.account.withFaults(`confirm ${intent.id}`, confirm, () => {
      if (result !== 'authenticate') this.settle(intent, result);
      else if (form.has('off_session')) this.decline(intent, NOT_AUTHENTICATED);
      else this.askToAuthenticate(intent, returnUrl);
      this.scheduleLater(intent);
      const { last_payment_error: error } = intent;
      if (!error) return found(intent);
      return errorReply(402, error.type, error.message, { ...error, payment_intent: { ...intent } });
    });
  }

  capture(intent: Intent, form: URLSearchParams): Reply {
    if (intent.status !== 'requires_capture') return unexpectedState(intent);
    const amount = Number(form.get('amount_to_capture') ?? intent.amount);
    if (amount > intent.amount) return badParameter('amount_too_large', 'Too large', 'amount_to_capture');
    return (
      amountError(amount, intent.currency, 'amount_to_capture') ??
      this.account.withFaults(`capture ${intent.id}`, scriptOf(intent).afterwards, () => {
        this.receive(intent, amount);
        return found(intent);
      })
    );
  }

  cancel(intent: Intent, reason: string | null): Reply {
    const { cancelable, afterwards } = scriptOf(intent);
    const canCancel = intent.status.startsWith('requires_') || (intent.status === 'processing' && cancelable);
    if (!canCancel) return unexpectedState(intent);
    return this.account.withFaults(`cancel ${intent.id}`, afterwards, () => {
      this.move(intent, 'canceled', { cancellation_reason: reason });
      return found(intent);
    });
  }

  /** What the payer does in the browser: 3-D Secure, or another card. False if the intent no longer allows it. */
  complete(intent: Intent, succeeds: boolean): boolean {
    if (intent.status !== 'requires_action' && intent.status !== 'requires_payment_method') return false;
    if (succeeds) this.settle(intent, 'paid');
    else this.decline(intent, NOT_AUTHENTICATED);
    return true;
  }

  dispute(intent: Intent, status = 'needs_response'): void {
    const [known] = this.account.all('dispute', intent.id);
    const dispute: Dispute = known ?? {
      id: newId('dp'),
      object: 'dispute',
      amount: intent.amount_received,
      created: unixTime(),
      currency: intent.currency,
      payment_intent: intent.id,
      reason: 'fraudulent',
      status,
    };
    dispute.status = status;
    const change = status === 'won' || status === 'lost' ? 'closed' : 'updated';
    this.account.save(dispute, `charge.dispute.${known ? change : 'created'}`);
  }

  private settle(intent: Intent, result: Result): void {
    if (result === 'declined') this.decline(intent, DECLINE);
    else if (result === 'processing') this.move(intent, 'processing');
    else if (intent.capture_method === 'manual') this.move(intent, 'requires_capture');
    else this.receive(intent, intent.amount);
  }

  private receive(intent: Intent, amount: number): void {
    this.move(intent, 'succeeded', { amount_received: amount });
    if (scriptOf(intent).disputed) this.dispute(intent);
  }

  private decline(intent: Intent, error: Intent['last_payment_error']): void {
    this.move(intent, 'requires_payment_method', { last_payment_error: error });
  }

  private askToAuthenticate(intent: Intent, returnUrl: string | null): void {
    const next_action = returnUrl
      ? {
          type: 'redirect_to_url',
          redirect_to_url: { url: this.authenticationUrl(intent), return_url: returnUrl },
        }
      : { type: 'use_stripe_sdk' };
    this.move(intent, 'requires_action', { next_action });
  }

  private move(intent: Intent, status: Intent['status'], fields: Partial<Intent> = {}): void {
    Object.assign(intent, { status, last_payment_error: null, next_action: null }, fields);
    this.account.save(intent, `payment_intent.${EVENTS[status] ?? status}`);
  }

  private scheduleLater(intent: Intent): void {
    const { later } = scriptOf(intent);
    const isWaiting = (): boolean => ['processing', 'requires_payment_method'].includes(intent.status);
    if (later && isWaiting()) this.account.later(() => isWaiting() && this.settle(intent, later));
  }
}

export function unexpectedState({ status }: Intent): Reply {
  return invalidRequest(400, 'payment_intent_unexpected_state', `The PaymentIntent's status is ${status}`);
}
