export {
  CONCURRENCY_PREFIX,
  concurrencyOf,
  ProviderSettings,
  RATE_LIMIT_PREFIX,
} from './provider-settings.js';
export { PaymentAdapter, providerProblem, Providers } from './providers.js';
export { ProviderAccount } from './provider-account.entity.js';
export { canonicalAmount, currencyDecimals, toMinorUnits, toTenThousandths } from '../model/money.js';
