import { randomBytes } from 'node:crypto';
import { appendFileSync, readFileSync } from 'node:fs';
import { errorReply, invalidRequest, type Reply } from './reply.js';
import { type Fault, type Result, type Script, SCRIPTS } from './scripts.js';

export interface Intent {
  id: string;
  object: 'payment_intent';
  amount: number;
  amount_received: number;
  currency: string;
  customer: string | null;
  livemode: false;
  metadata: { paybelt_id: string };
  payment_method: string;
  status: 'requires_confirmation' | 'requires_payment_method' | 'processing' | 'succeeded';
  last_payment_error: typeof DECLINE | null;
}

export interface IntentsOptions {
  stateFile?: string;
  /** How long a script's `later` takes. */
  laterMs: number;
  onEvent(type: string, intent: Intent): void;
}

const DECLINE = { type: 'card_error', code: 'card_declined', decline_code: 'generic_decline' };

const EFFECTS: Record<Result, { status: Intent['status']; event: string }> = {
  succeeded: { status: 'succeeded', event: 'payment_intent.succeeded' },
  declined: { status: 'requires_payment_method', event: 'payment_intent.payment_failed' },
  processing: { status: 'processing', event: 'payment_intent.processing' },
};

/** The simulator's PaymentIntents, each following the script of its payment method. */
export class Intents {
  private readonly byId = new Map<string, Intent>();
  private readonly byPayment = new Map<string, Intent[]>();
  private readonly struck = new Set<string>();
  private readonly timers = new Set<NodeJS.Timeout>();

  constructor(private readonly options: IntentsOptions) {
    if (options.stateFile) this.restore(options.stateFile);
  }

  ofPayment(paymentId: string): Intent[] {
    return this.byPayment.get(paymentId) ?? [];
  }

  create(form: URLSearchParams): Reply {
    const method = form.get('payment_method') ?? '';
    const script = SCRIPTS.get(method);
    if (!script) return invalidRequest(400, 'resource_missing', 'No such PaymentMethod', 'payment_method');
    const amount = Number(form.get('amount'));
    if (!Number.isSafeInteger(amount) || amount < 1) {
      return invalidRequest(400, 'parameter_invalid_integer', 'Invalid integer', 'amount');
    }
    if (form.get('automatic_payment_methods[allow_redirects]') !== 'never') {
      return invalidRequest(400, 'parameter_missing', 'Redirects need a return_url', 'return_url');
    }
    const intent: Intent = {
      id: `pi_${randomBytes(12).toString('hex')}`,
      object: 'payment_intent',
      amount,
      amount_received: 0,
      currency: form.get('currency') ?? '',
      customer: form.get('customer'),
      livemode: false,
      metadata: { paybelt_id: form.get('metadata[paybelt_id]') ?? '' },
      payment_method: method,
      status: 'requires_confirmation',
      last_payment_error: null,
    };
    this.index(intent);
    this.persist(intent);
    return withFault(found(intent), script.afterCreate);
  }

  retrieve(id: string): Reply {
    const intent = this.byId.get(id);
    return intent
      ? found(intent)
      : invalidRequest(404, 'resource_missing', 'No such PaymentIntent', 'intent');
  }

  confirm(id: string): Reply {
    const intent = this.byId.get(id);
    if (!intent) return this.retrieve(id);
    if (intent.status !== 'requires_confirmation') {
      return invalidRequest(400, 'payment_intent_unexpected_state', `Its status is ${intent.status}`);
    }
    const script = scriptOf(intent);
    if (script.beforeCharge && !this.struck.has(id)) {
      this.struck.add(id);
      const reply = withFault(found(intent), script.beforeCharge);
      return script.beforeCharge === 500 ? reply : { ...reply, unsaved: true };
    }
    this.move(intent, script.result);
    const reply =
      script.result === 'declined'
        ? errorReply(402, DECLINE.type, 'Your card was declined.', {
            ...DECLINE,
            payment_intent: { ...intent },
          })
        : found(intent);
    return withFault(reply, script.afterCharge);
  }

  close(): void {
    this.timers.forEach(clearTimeout);
  }

  private move(intent: Intent, result: Result): void {
    intent.status = EFFECTS[result].status;
    intent.amount_received = result === 'succeeded' ? intent.amount : 0;
    intent.last_payment_error = result === 'declined' ? DECLINE : null;
    this.persist(intent);
    if (!scriptOf(intent).silent) this.options.onEvent(EFFECTS[result].event, intent);
    this.scheduleLater(intent);
  }

  private scheduleLater(intent: Intent): void {
    const { result, later } = scriptOf(intent);
    if (!later || intent.status !== EFFECTS[result].status) return;
    const timer = setTimeout(() => {
      this.timers.delete(timer);
      this.move(intent, later);
    }, this.options.laterMs);
    this.timers.add(timer);
  }

  private index(intent: Intent): void {
    this.byId.set(intent.id, intent);
    this.byPayment.set(intent.metadata.paybelt_id, [...this.ofPayment(intent.metadata.paybelt_id), intent]);
  }

  /** The line break comes first, so that a line cut short by a crash spoils no other. */
  private persist(intent: Intent): void {
    if (this.options.stateFile) appendFileSync(this.options.stateFile, `\n${JSON.stringify(intent)};`);
  }

  private restore(file: string): void {
    const saved = readFileSync(file, { encoding: 'utf8', flag: 'a+' })
      .split('\n')
      .filter((line) => line.endsWith('};'))
      .map((line) => JSON.parse(line.slice(0, -1)) as Intent);
    for (const intent of new Map(saved.map((state) => [state.id, state])).values()) {
      this.index(intent);
      this.scheduleLater(intent);
    }
  }
}

function scriptOf(intent: Intent): Script {
  return SCRIPTS.get(intent.payment_method)!;
}

function found(intent: Intent): Reply {
  return { status: 200, body: { ...intent } };
}

function withFault(reply: Reply, fault: Fault | undefined): Reply {
  if (fault === 'timeout') return { ...reply, lost: true };
  if (fault === 409) return invalidRequest(409, 'idempotency_key_in_use', 'Another request has this key');
  if (fault === 429) return invalidRequest(429, 'rate_limit', 'Too many requests');
  return fault === 500 ? errorReply(500, 'api_error', 'Something went wrong') : reply;
}
