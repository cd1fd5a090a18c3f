export {
  CONCURRENCY_PREFIX,
  concurrencyOf,
  ProviderSettings,
  RATE_LIMIT_PREFIX,
} from './provider-settings.js';
export { loadProviders, PaymentAdapter, providerProblem, Providers } from './providers.js';
