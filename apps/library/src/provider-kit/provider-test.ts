import type { CheckoutKind, PaymentProvider, PaymentView } from '#payments';
import type { Fault, OperationKind } from './scenario.js';
import type { ServerUrls } from './test-deployment.js';

export interface ProviderTest {
  /** The adapter, connected to a sandbox or to a fake of its provider. */
  provider: PaymentProvider;
  /** A payment that the provider accepts. Half of its amount is refunded. */
  payment: { amount: string; currency: string } & ({ payment_method: string } | { checkout: CheckoutKind });
  /** How often the provider's own books show that this payment's money was taken. */
  timesCharged(paymentId: string): number | Promise<number>;
  /** How many refunds they show for it. Needed if the adapter has `refund`. */
  timesRefunded?(paymentId: string): number | Promise<number>;
  /** For a payment that stops at `requires_action`: does at the provider what its payer would, and ends when that is done. */
  actAsPayer?(payment: PaymentView): unknown;
  /** Lets the kit test a capture that ends by webhook. */
  webhooks?: {
    /** The value of the provider's `WEBHOOK_SOURCE_<NAME>`, such as `stripe:whsec_…`. */
    source: string;
    /** Has the provider send its webhooks to this address on loopback from now on. */
    sendTo(url: string): unknown;
  };
  /** The time limit of a call. The default is 2000. */
  timeoutMs?: number;
  /** A Redis and a database that nothing else uses. By default, private ones are started. */
  servers?: ServerUrls;
}

export interface ScenarioResult {
  operation: OperationKind;
  fault: Fault;
  /** The status of the payment, or of the refund. */
  status: string;
  /** How often money moved. */
  times: number;
  problem?: string;
}
