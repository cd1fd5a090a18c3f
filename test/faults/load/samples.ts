import { mix } from '../random.js';

// Every field follows from a sample's number, so the checker can rebuild a million of them and store none.

export interface SamplePayment {
  first_name: string;
  last_name: string;
  payment_mode: string;
  payment_ref_no: string;
  amount: string;
  currency: string | null;
  metadata: Record<string, string> | null;
  provider: 'stripe' | 'paypal' | null;
  payment_method: string | null;
}

const NAMES = ['JOHN', 'Zoë', "O'Brien", '李', 'Мария', 'محمد', '😀 Ann', 'a\\b', '"; --', 'N'.repeat(50)];
const MODES = ['CASH', 'CHEQUE', 'PAYPAL', 'virement €'];
const CURRENCIES = [null, 'USD', 'EUR', 'KWD'];
const METHODS = [
  'pm_card_visa',
  'pm_card_visa',
  'pm_card_chargeDeclined',
  'pm_timeout_after_create',
  'pm_timeout_before_charge',
  'pm_timeout_after_charge',
  'pm_timeout_after_decline',
  'pm_timeout_with_webhook',
  'pm_processing',
  'pm_rate_limited',
  'pm_server_error',
  'pm_server_error_after_charge',
  'pm_card_pendingRefund',
  'pm_then_lost_request',
  'pm_then_lost_answer',
  'pm_then_error_after',
];
/** The PayPal simulator's scripts, and the payers of `playPayers`. */
const ORDERS = [
  'plain',
  'plain',
  'declined',
  'absent',
  'pp_lost_order',
  'pp_lost_request',
  'pp_lost_answer',
  'pp_error_before',
  'pp_error_after',
  'pp_conflict',
  'pp_rate_limited',
  'pp_pending',
  'pp_pending_refund',
];

/** How the provider and the payer will treat a payment that is charged. */
export function scriptOf(number: number): string {
  const scripts = mix(10, number) % 5 < 2 ? ORDERS : METHODS;
  return scripts[mix(11, number) % scripts.length];
}

/** What a request for a PayPal order has in place of a payment method. */
export function sampleCheckout(number: number) {
  const description = scriptOf(number);
  return {
    checkout: 'hosted',
    return_url: 'https://shop.example/back',
    provider_options: { description },
    ...(description === 'absent' && { expires_in: 1 }),
  };
}

export function samplePayment(number: number, charged: boolean): SamplePayment {
  const pick = <T>(field: number, choices: T[]) => choices[mix(field, number) % choices.length];
  const provider = charged ? (ORDERS.includes(scriptOf(number)) ? 'paypal' : 'stripe') : null;
  const whole = charged ? 1 + (mix(5, number) % 5000) : 1 + mix(5, number) * pick(6, [0, 1, 2000]);
  const fraction = String(mix(7, number) % 10_000).padStart(4, '0');
  return {
    first_name: pick(1, NAMES),
    last_name: pick(2, NAMES),
    payment_mode: pick(3, MODES),
    payment_ref_no: String(number),
    amount: `${whole}.${charged ? `${fraction.slice(0, 2)}00` : fraction}`,
    currency: charged ? 'USD' : pick(4, CURRENCIES),
    metadata: number % 7 === 0 ? { order: `№ ${number}` } : null,
    provider,
    payment_method: provider === 'stripe' ? scriptOf(number) : null,
  };
}

export function sampleWebhook(number: number) {
  const type = number % 2 ? 'order.paid' : 'order.refunded';
  const note = NAMES[number % NAMES.length].repeat(mix(9, number) % (number % 100 === 0 ? 4000 : 40));
  // Parsing this and writing it out again would change both the spacing and the long number.
  const body = Buffer.from(
    `{ "type":"${type}",  "order": 900719925474099${number}, "note": ${JSON.stringify(note)}}\n`,
  );
  return { id: String(number), type, body };
}
