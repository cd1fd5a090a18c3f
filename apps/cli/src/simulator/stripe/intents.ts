import type Stripe from 'stripe';
import type { Reply } from '../scenario.js';
import { type Account, scriptOf } from './account.js';
import type { IntentLife } from './intent-life.js';
import type { Intent } from './objects.js';
import {
  amountError,
  chargeError,
  mergedMetadata,
  metadataError,
  type Sent,
  unknownParameter,
} from './parameters.js';
import { badParameter, errorReply, found, missing, unexpectedState } from './reply.js';
import { SCRIPTS } from './scripts.js';

/** What an intent takes, whether it is created directly or by a Checkout Session. */
export const INTENT_DATA = [
  'capture_method',
  'description',
  'metadata',
  'receipt_email',
  'setup_future_usage',
  'shipping',
  'statement_descriptor',
  'statement_descriptor_suffix',
] as const;

const OTHER_MODE =
  '; a similar object exists in live mode, but a test mode key was used to make this request.';

/** The routes of PaymentIntents. */
export class Intents {
  constructor(
    private readonly account: Account,
    private readonly life: IntentLife,
  ) {}

  create(params: Sent<Stripe.PaymentIntentCreateParams>): Reply {
    const { payment_method: method, currency = '', automatic_payment_methods: automatic } = params;
    const [amount, metadata] = [Number(params.amount), mergedMetadata(params.metadata)];
    const allow_redirects = automatic?.allow_redirects ?? 'always';
    const error =
      unknownParameter(params, [
        ...INTENT_DATA,
        'amount',
        'automatic_payment_methods',
        'currency',
        'customer',
        'payment_method',
      ]) ??
      (method === undefined ? undefined : methodError(method, allow_redirects)) ??
      chargeError(amount, currency) ??
      metadataError(metadata);
    if (error) return error;

    const intent = this.life.newIntent({ ...params, amount, metadata }, method);
    intent.automatic_payment_methods = { enabled: true, allow_redirects };
    return this.account.scenario.withFaults(`create ${metadata.paybelt_id}`, scriptOf(intent).create, () =>
      found(this.account.save(intent)),
    );
  }

  update(intent: Intent, params: Sent<Stripe.PaymentIntentUpdateParams>): Reply {
    const metadata = mergedMetadata(params.metadata, intent.metadata);
    const error = unknownParameter(params, ['metadata']) ?? metadataError(metadata);
    return error ?? found(this.account.save(Object.assign(intent, { metadata, last_payment_error: null })));
  }

  confirm(intent: Intent, params: Sent<Stripe.PaymentIntentConfirmParams>): Reply {
    const { confirmation_token: token, return_url, off_session } = params;
    const isNew = token
      ? intent.payment_method === null && intent.status !== 'canceled'
      : intent.status === 'requires_confirmation';
    if (!isNew) return unexpectedState(intent);
    const method = token ? methodOfToken(token) : intent.payment_method!;
    const error =
      unknownParameter(params, [
        'confirmation_token',
        'mandate',
        'mandate_data',
        'off_session',
        'return_url',
      ]) ?? confirmationError(intent, method, params);
    if (error) return error;

    return this.account.scenario.withFaults(`confirm ${intent.id}`, SCRIPTS.get(method)!.confirm, () => {
      this.life.attempt(intent, method, off_session ? 'absent' : { returnUrl: return_url });
      const { last_payment_error: decline } = intent;
      if (!decline) return found(intent);
      return errorReply(402, decline.type, decline.message!, { ...decline, payment_intent: { ...intent } });
    });
  }

  capture(intent: Intent, params: Sent<Stripe.PaymentIntentCaptureParams>): Reply {
    if (intent.status !== 'requires_capture') return unexpectedState(intent);
    const amount = Number(params.amount_to_capture ?? intent.amount);
    if (amount > intent.amount) return badParameter('amount_too_large', 'Too large', 'amount_to_capture');
    return (
      unknownParameter(params, ['amount_to_capture']) ??
      amountError(amount, intent.currency, 'amount_to_capture') ??
      this.account.scenario.withFaults(`capture ${intent.id}`, scriptOf(intent).afterwards, () => {
        this.life.receive(intent, amount);
        return found(intent);
      })
    );
  }

  cancel(intent: Intent, reason: Intent['cancellation_reason'] = null): Reply {
    const { cancelable, afterwards } = scriptOf(intent);
    // The intent of a Checkout Session ends with its session, unless it is authorized.
    const canCancel = this.life.sessionOf(intent)
      ? intent.status === 'requires_capture'
      : intent.status.startsWith('requires_') || (intent.status === 'processing' && cancelable);
    if (!canCancel) return unexpectedState(intent);
    return this.account.scenario.withFaults(`cancel ${intent.id}`, afterwards, () => {
      this.life.cancel(intent, reason);
      return found(intent);
    });
  }
}

/** `ctoken_debit` stands for `pm_debit`, and a token that names no script for a card that pays. */
function methodOfToken(token: string): string {
  const method = token.replace(/^ctoken_(pm_)?/, 'pm_');
  return SCRIPTS.has(method) ? method : 'pm_card_visa';
}

function methodError(method: string, allowRedirects: string | undefined): Reply | undefined {
  const script = SCRIPTS.get(method);
  if (!script)
    return missing(
      'PaymentMethod',
      method + (method.startsWith('pm_live') ? OTHER_MODE : ''),
      'payment_method',
      400,
    );
  if (!script.redirects || allowRedirects !== 'never') return undefined;
  return badParameter(
    'payment_intent_incompatible_payment_method',
    'This intent forbids redirects',
    'payment_method',
  );
}

function confirmationError(
  intent: Intent,
  method: string,
  params: Sent<Stripe.PaymentIntentConfirmParams>,
): Reply | undefined {
  const { confirmation_token: token, return_url, off_session, mandate, mandate_data } = params;
  const allowRedirects = intent.automatic_payment_methods?.allow_redirects;
  if (token === 'ctoken_expired') return missing('confirmationtoken', token, 'confirmation_token', 400);
  if (!return_url && !off_session && allowRedirects === 'always') {
    return badParameter('parameter_missing', 'Redirects need a return_url', 'return_url');
  }
  if (off_session && intent.setup_future_usage) {
    return badParameter('', 'A method cannot be saved while its payer is absent', 'off_session');
  }
  const isSaved = intent.customer !== null && !intent.setup_future_usage;
  if (SCRIPTS.get(method)!.isDebit && !(token ?? mandate ?? mandate_data) && !isSaved) {
    return badParameter('payment_intent_mandate_invalid', 'This debit needs a mandate', 'mandate_data');
  }
  return methodError(method, allowRedirects);
}
