// The entry point of the package. docs/library.md describes it.

export * from '#queue';
export {
  type Dispute,
  EVENT_TYPES,
  type NextAction,
  PAYMENT_EVENTS_EXCHANGE,
  type EventType,
  type RefundView,
  type StoredStatus,
  type StoredWebhook,
  WEBHOOKS_EXCHANGE,
} from '#topology';
export {
  Access,
  AdminController,
  type ApiClient,
  type AsyncOptions,
  Audited,
  ConflictError,
  CurrentClient,
  Database,
  type FieldError,
  ForbiddenError,
  InvalidInputError,
  JsonLogger,
  ListOf,
  Metrics,
  Needs,
  noteInAudit,
  NotFoundError,
  type Permission,
  requirePermission,
  type Page,
  PageOf,
  PageQuery,
  PaybeltError,
  type PaybeltOptions,
  RawBody,
  Readiness,
  readPage,
  type Role,
  type Schema,
  SettingError,
  TooLargeError,
  UnavailableError,
  UnprocessableError,
} from '#platform';
export {
  EventReader,
  type NewPayment,
  Payment,
  PaymentAdapter,
  type PaymentEvent,
  type PaymentHook,
  PaymentHooks,
  Reconciliation,
  type PaymentView,
} from '#payments';
export * from '../../../libs/payments/src/model/provider.js';
export { type StripeOptions, StripeProvider } from '../../../libs/providers/src/stripe/stripe-provider.js';
export { hmacScheme, WebhookRejection } from '#webhooks';
export type * from '../../../libs/webhooks/src/schemes/scheme.js';
export type { GatewayOptions } from '../../gateway/src/gateway-options.js';
export { GatewayModule } from '../../gateway/src/gateway.module.js';
export { createGatewayAdapter } from '../../gateway/src/http/adapter.js';
export { ProcessorModule } from '../../processor/src/processor.module.js';
export { PROCESSOR_TRANSPORT } from '../../processor/src/transport.module.js';
export { migrate } from './migrate.js';
export { type PayPalOptions, PayPalProvider } from '../../../libs/providers/src/paypal/paypal-provider.js';
