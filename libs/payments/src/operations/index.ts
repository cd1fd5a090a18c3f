export type {
  Charge,
  ChargeCall,
  PaymentProvider,
  ProviderAnswer,
  ProviderCall,
} from '../providers/provider.js';
export { Providers } from '../providers/providers.js';
export { STRIPE } from '../providers/stripe-provider.js';
export { canMove, isFinal } from '../transitions.js';
export { ChargeQueue } from './charge-queue.js';
export { ChargeSchedule } from './charge-schedule.js';
export { Charger } from './charger.js';
export { OperationsGatewayModule, OperationsProcessorModule } from './operations.module.js';
export { Resolver } from './resolver.js';
export { StripeEvents } from './stripe-events.js';
