import type { Payment } from './payment.entity.js';

interface Field {
  /**
   * Whether erasing the payer removes the field. `unless-code` keeps a code such as `card_declined`, which names
   * nobody. `once-charged` keeps the field while the charge may have to be sent again.
   */
  personal: boolean | 'unless-code' | 'once-charged';
  /** Whether it is a column of the CSV export, which has them in this table's order. */
  exported: boolean;
}

/** Every column of a payment has to be listed here, so that none can be added without deciding both. */
export const PAYMENT_FIELDS = {
  id: { personal: false, exported: true },
  payment_id: { personal: false, exported: true },
  payment_date: { personal: false, exported: true },
  first_name: { personal: true, exported: true },
  last_name: { personal: true, exported: true },
  payment_mode: { personal: false, exported: true },
  payment_ref_no: { personal: false, exported: true },
  amount: { personal: false, exported: true },
  currency: { personal: false, exported: true },
  status: { personal: false, exported: true },
  status_reason: { personal: 'unless-code', exported: true },
  provider: { personal: false, exported: true },
  payment_method: { personal: 'once-charged', exported: true },
  provider_id: { personal: false, exported: true },
  metadata: { personal: true, exported: true },
  amount_captured: { personal: false, exported: true },
  amount_refunded: { personal: false, exported: true },
  dispute: { personal: false, exported: true },
  client: { personal: false, exported: true },
  updated_at: { personal: false, exported: true },
  payer_name: { personal: true, exported: true },
  order_ref: { personal: false, exported: true },
  livemode: { personal: false, exported: false },
  checkout: { personal: false, exported: false },
  cancel_url: { personal: true, exported: false },
  expires_in: { personal: false, exported: false },
  save_payment_method: { personal: false, exported: false },
  saved_payment_method: { personal: true, exported: false },
  customer: { personal: 'once-charged', exported: false },
  provider_options: { personal: 'once-charged', exported: false },
  provider_data: { personal: false, exported: false },
  capture: { personal: false, exported: false },
  return_url: { personal: true, exported: false },
  next_action: { personal: false, exported: false },
  redacted_at: { personal: false, exported: false },
  accepted_at: { personal: false, exported: false },
  key_conflict: { personal: false, exported: false },
  charge_started_at: { personal: false, exported: false },
  revision: { personal: false, exported: false },
} as const satisfies Record<keyof Payment, Field>;

type Fields = typeof PAYMENT_FIELDS;

export type ExportedField = {
  [Name in keyof Fields]: Fields[Name]['exported'] extends true ? Name : never;
}[keyof Fields];

const ALL = Object.entries(PAYMENT_FIELDS) as [keyof Payment, Field][];

export const EXPORTED_FIELDS = ALL.flatMap(([name, { exported }]) =>
  exported ? [name] : [],
) as ExportedField[];

/** Whether a reason is a code such as `card_declined`. Any other text was written by a person or a provider. */
export function isReasonCode(text: unknown): boolean {
  return typeof text === 'string' && /^[a-z0-9]+(?:_[a-z0-9]+)+$/.test(text);
}

/** The fields that have to be erased from a payment, or from any copy that has the payment's field names. */
export function personalFieldsOf(
  copy: Partial<Record<keyof Payment, unknown>>,
  { mayBeCharged = false } = {},
): (keyof Payment)[] {
  return ALL.filter(([name, { personal }]) => {
    if (copy[name] == null) return false;
    if (personal === 'unless-code') return !isReasonCode(copy[name]);
    return personal === 'once-charged' ? !mayBeCharged : personal;
  }).map(([name]) => name);
}

/** A copy of the payment, or of its view, with null in each personal field. */
export function withoutPayer<Copy extends object>(copy: Copy, options?: { mayBeCharged: boolean }): Copy {
  return { ...copy, ...Object.fromEntries(personalFieldsOf(copy, options).map((name) => [name, null])) };
}
