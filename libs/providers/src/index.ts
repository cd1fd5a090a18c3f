export { loadProviders } from './load-providers.js';
export { ProvidersGatewayModule, ProvidersProcessorModule } from './providers.module.js';
export { verifyAccount } from './accounts/remembered-account.js';
