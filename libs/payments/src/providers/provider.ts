export interface Charge {
  /** The payment's id, the same on every call: send it as the provider's idempotency key or reference. */
  id: string;
  /** A decimal with four decimals, such as "78.4000". */
  amount: string;
  /** The amount in the currency's ISO 4217 minor unit, such as "7840". */
  minorUnits: string;
  /** In upper case. */
  currency: string;
  paymentMethod: string;
  reference: string;
  metadata: Record<string, string> | null;
  /** What `saveProviderId` or an earlier answer stored. */
  providerId: string | null;
}

export interface ProviderCall {
  /** Aborts at the call's time limit. */
  signal: AbortSignal;
}

export interface ChargeCall extends ProviderCall {
  /**
   * Stores the provider's id before money moves. The first id stored wins and is returned: go on with that
   * one. It rejects if the payment must no longer be charged.
   */
  saveProviderId(providerId: string): Promise<string>;
}

export interface ProviderAnswer {
  /** `never_received` lets the charge be sent again. When in doubt, throw. */
  status: 'succeeded' | 'failed' | 'processing' | 'never_received';
  providerId?: string;
  /** Shown on the payment's timeline, such as a decline code. */
  reason?: string;
}

/** A call that throws or runs out of time has an unknown outcome, and a check follows. */
export interface PaymentProvider {
  /** What a payment's `provider` names: lower-case letters, digits and underscores. */
  name: string;
  /** How long the provider treats a second charge with the same id as the first. With 0, none is sent. */
  keyLifetimeMs: number;
  /** Only where the provider takes fewer decimals than ISO 4217 gives the currency. */
  decimals?(currency: string): number;
  charge(charge: Charge, call: ChargeCall): Promise<ProviderAnswer>;
  check(charge: Charge, call: ProviderCall): Promise<ProviderAnswer>;
}
