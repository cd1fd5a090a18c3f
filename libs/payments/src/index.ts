export { ChargeQueue } from './charging/charge-queue.js';
export { ChargeSchedule } from './charging/charge-schedule.js';
export { Charger } from './charging/charger.js';
export { Resolver } from './charging/resolver.js';
export { StripeEvents } from './charging/stripe-events.js';
export { keyProblem, Satisfies, textOfAtMost } from './field-rules.js';
export { CreateBatchDto, CreatePaymentDto } from './intake/create-payment.dto.js';
export { PaymentIntake } from './intake/payment-intake.js';
export { PaymentRecorder } from './intake/payment-recorder.js';
export { parseId } from './payment-id.js';
export { toView } from './payment-view.js';
export { PaymentsGatewayModule, PaymentsProcessorModule } from './payments.module.js';
export type {
  Charge,
  ChargeCall,
  PaymentProvider,
  ProviderAnswer,
  ProviderCall,
} from './providers/provider.js';
export { Providers } from './providers/providers.js';
export { STRIPE } from './providers/stripe-provider.js';
export { type FoundPayment, PaymentFinder, type TimelineItem } from './reading/payment-finder.js';
export { PaymentLists, type Total } from './reading/payment-lists.js';
export {
  DEFAULT_PAGE,
  FilterQuery,
  PageQuery,
  PeriodQuery,
  SearchQuery,
} from './reading/payment-queries.dto.js';
export { PaymentSearch } from './reading/payment-search.js';
export { csvChunks } from './reading/payments-csv.js';
export { endOf, startOf } from './reading/time-range.js';
export { paymentsSchema } from './storage/schema.js';
export { canMove, isFinal } from './transitions.js';
