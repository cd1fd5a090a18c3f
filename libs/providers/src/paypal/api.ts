import { request } from 'undici';
import { type ProviderAnswer, ProviderError } from '#payments';

const TOKEN_MARGIN_MS = 60_000;

export interface Connection {
  url: URL;
  clientId: string;
  clientSecret: string;
  timeoutMs: number;
}

interface ErrorBody {
  name?: string;
  message?: string;
  details?: { issue?: string; description?: string }[];
  error?: string;
  error_description?: string;
}

interface Token {
  value: string;
  /** By `performance.now()`. */
  expiresAt: number;
}

/** PayPal's answer to a request that did not succeed. Its reason is PayPal's name for the issue. */
export class PayPalError extends ProviderError {
  constructor(
    readonly statusCode: number,
    { name, message, details: [first] = [], error, error_description }: ErrorBody,
    requestId?: string,
  ) {
    super(first?.issue ?? name ?? error ?? `HTTP ${statusCode}`, {
      message: first?.description ?? message ?? error_description,
      requestId,
      statusCode,
    });
  }

  /** What goes on the timeline. */
  get described(): Pick<ProviderAnswer, 'reason' | 'message' | 'requestId'> {
    return {
      reason: this.reason.toLowerCase(),
      message: this.details.message,
      requestId: this.details.requestId,
    };
  }
}

/** Whether PayPal looked at the request and said no. A request that is still under way says nothing of the payment. */
export function isRefusal(error: unknown): error is PayPalError {
  return (
    error instanceof PayPalError &&
    [400, 422].includes(error.statusCode) &&
    !error.reason.endsWith('_IN_PROGRESS')
  );
}

/** Answers for a request that PayPal turned away before acting on it, and throws for any other error. */
export function turnedAway(error: unknown): ProviderAnswer {
  if (!(error instanceof PayPalError) || ![401, 403, 429].includes(error.statusCode)) throw error;
  return { status: error.statusCode === 429 ? 'rate_limited' : 'unavailable', ...error.described };
}

/** PayPal's REST API, with its access token. Whatever goes wrong is thrown as a ProviderError. */
export class PayPalApi {
  private token?: Promise<Token>;

  constructor(private readonly connection: Connection) {}

  get<Result>(path: string, signal: AbortSignal): Promise<Result> {
    return this.authorized(path, 'GET', {}, undefined, signal);
  }

  /** Undefined if PayPal has no such thing, or no longer shows it. */
  find<Result>(collection: string, id: string, signal: AbortSignal): Promise<Result | undefined> {
    return this.get<Result>(`${collection}/${encodeURIComponent(id)}`, signal).catch((error: unknown) => {
      if (error instanceof PayPalError && error.statusCode === 404) return undefined;
      throw error;
    });
  }

  post<Result>(path: string, key: string, body: object, signal: AbortSignal): Promise<Result> {
    const headers = {
      'content-type': 'application/json',
      'paypal-request-id': key,
      prefer: 'return=representation',
    };
    return this.authorized(path, 'POST', headers, JSON.stringify(body), signal);
  }

  private async authorized<Result>(
    path: string,
    method: 'GET' | 'POST',
    headers: Record<string, string>,
    body: string | undefined,
    signal: AbortSignal,
  ): Promise<Result> {
    for (let isRetry = false; ; isRetry = true) {
      const pending = (this.token ??= this.fetchToken());
      const token = await pending;
      try {
        if (isRetry || performance.now() < token.expiresAt) {
          return await this.send(
            path,
            method,
            { ...headers, authorization: `Bearer ${token.value}` },
            body,
            signal,
          );
        }
      } catch (error) {
        // PayPal may end a token early, and has then not acted on the request.
        if (isRetry || (error as PayPalError).statusCode !== 401) throw error;
      }
      if (this.token === pending) this.token = undefined;
    }
  }

  /** Many calls share one request for a token, so no call's signal aborts it. */
  private async fetchToken(): Promise<Token> {
    const { clientId, clientSecret } = this.connection;
    const headers = {
      authorization: `Basic ${Buffer.from(`${clientId}:${clientSecret}`).toString('base64')}`,
      'content-type': 'application/x-www-form-urlencoded',
    };
    try {
      const { access_token, expires_in } = await this.send<{ access_token: string; expires_in: number }>(
        '/v1/oauth2/token',
        'POST',
        headers,
        'grant_type=client_credentials',
      );
      return { value: access_token, expiresAt: performance.now() + expires_in * 1000 - TOKEN_MARGIN_MS };
    } catch (error) {
      this.token = undefined;
      // A 400 or a 404 of this request must not be taken for one about the payment.
      const isRefused = error instanceof PayPalError && error.statusCode < 500 && error.statusCode !== 429;
      throw isRefused ? new PayPalError(401, { name: error.reason, message: error.details.message }) : error;
    }
  }

  private async send<Result>(
    path: string,
    method: 'GET' | 'POST',
    headers: Record<string, string>,
    body: string | undefined,
    signal?: AbortSignal,
  ): Promise<Result> {
    const { url, timeoutMs } = this.connection;
    try {
      const limits = { signal, headersTimeout: timeoutMs, bodyTimeout: timeoutMs };
      const response = await request(url.origin + path, { method, headers, body, ...limits });
      const text = await response.body.text();
      if (response.statusCode < 300) return JSON.parse(text || '{}') as Result;
      const isJson = String(response.headers['content-type']).includes('json') && text.startsWith('{');
      const requestId = response.headers['paypal-debug-id'] as string | undefined;
      throw new PayPalError(response.statusCode, isJson ? (JSON.parse(text) as ErrorBody) : {}, requestId);
    } catch (error) {
      if (error instanceof ProviderError) throw error;
      throw new ProviderError(String((error as NodeJS.ErrnoException).code ?? (error as Error).name));
    }
  }
}
