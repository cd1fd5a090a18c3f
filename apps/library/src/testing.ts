// The entry point `paybelt/testing`. docs/testing.md describes it.

export { settle, type SettleOptions } from '#platform';
export { signTestWebhook } from '#webhooks/test-webhook';
export {
  PayPalSimulator,
  type PayPalSimulatorOptions,
  startPayPalSimulator,
} from '../../cli/src/simulator/paypal-simulator.js';
export { Simulator, type SimulatorOptions, startSimulator } from '../../cli/src/simulator/simulator.js';
export {
  type ProviderTest,
  ProviderTestError,
  type ScenarioResult,
  testProvider,
} from './provider-kit/test-provider.js';
export * from './test-servers.js';
