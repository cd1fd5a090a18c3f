import type { PaymentProvider } from '#payments';
import type { Settings } from '#platform';

/** What `PAYBELT_PROVIDER_<NAME>` and `PROVIDER_URL_<NAME>` say of one provider. */
export interface ProviderConfig {
  name: string;
  /** The text after the kind and its colon. */
  credentials: string;
  /** Parses `PROVIDER_URL_<NAME>`, which is undefined if it is not set. What `parse` throws is shown under that name. */
  readUrl<Url>(parse: (text: string | undefined) => Url): Url;
  timeoutMs: number;
}

/** How the settings make a built-in provider. The adapter's code is loaded only then. */
export interface ProviderKind {
  /** Throws, without quoting them, if the credentials cannot be of this kind. */
  create(config: ProviderConfig): Promise<PaymentProvider>;
  /** The provider that settings of the kind's own give, beside the named ones. */
  createDefault?(
    settings: Settings,
    timeoutMs: number,
    named: string[],
  ): Promise<PaymentProvider | undefined>;
}

export function asApiUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (!url || !/^https?:$/.test(url.protocol) || url.pathname !== '/') {
    throw new Error('must be an http or https URL without a path');
  }
  return url;
}
