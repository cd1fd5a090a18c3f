export type Result = 'succeeded' | 'declined' | 'processing';
export type Fault = 'timeout' | 409 | 429 | 500;

/** What the simulator does with an intent. A fault strikes once, so that the next try gets through. */
export interface Script {
  /** What confirming leads to. */
  result: Result;
  /** What becomes of it a little later. */
  later?: Result;
  afterCreate?: Fault;
  beforeCharge?: Fault;
  afterCharge?: Fault;
  /** Sends no webhook, so that only a re-check can learn the outcome. */
  silent?: true;
}

/** By `payment_method`. */
export const SCRIPTS: ReadonlyMap<string, Script> = new Map(
  Object.entries<Script>({
    pm_card_visa: { result: 'succeeded' },
    pm_card_chargeDeclined: { result: 'declined' },
    pm_timeout_after_create: { result: 'succeeded', afterCreate: 'timeout', silent: true },
    pm_timeout_before_charge: { result: 'succeeded', beforeCharge: 'timeout', silent: true },
    pm_timeout_after_charge: { result: 'succeeded', afterCharge: 'timeout', silent: true },
    pm_timeout_after_decline: { result: 'declined', afterCharge: 'timeout', silent: true },
    pm_timeout_with_webhook: { result: 'succeeded', afterCharge: 'timeout' },
    pm_processing: { result: 'processing', later: 'succeeded' },
    pm_processing_forever: { result: 'processing' },
    pm_declined_then_paid: { result: 'declined', later: 'succeeded' },
    pm_conflict: { result: 'succeeded', beforeCharge: 409 },
    pm_rate_limited: { result: 'succeeded', beforeCharge: 429 },
    pm_server_error: { result: 'succeeded', beforeCharge: 500 },
    pm_server_error_after_charge: { result: 'succeeded', afterCharge: 500, silent: true },
  }),
);
