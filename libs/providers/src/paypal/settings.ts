import { asApiUrl, type ProviderKind } from '../provider-kind.js';

export const payPalKind: ProviderKind = {
  async create({ name, credentials, readUrl, timeoutMs }) {
    const [clientId, clientSecret, ...rest] = credentials.split(':').map((part) => part.trim());
    if (!clientId || !clientSecret || rest.length > 0) throw new Error('must be paypal:CLIENT_ID:SECRET');
    const apiUrl = readUrl((text = '') => {
      if (/^(sandbox|live)$/i.test(text)) return text.toLowerCase();
      // Nothing in the credentials tells which of the two they are for.
      if (!text.includes('://')) throw new Error('must be sandbox, live or a URL');
      return asApiUrl(text);
    });
    const { PayPalProvider } = await import('./paypal-provider.js');
    return new PayPalProvider({ name, clientId, clientSecret, apiUrl, timeoutMs });
  },
};
