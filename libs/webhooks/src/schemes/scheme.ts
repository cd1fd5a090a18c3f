import type { IncomingHttpHeaders } from 'node:http';

export interface SignedRequest {
  headers: IncomingHttpHeaders;
  body: Buffer;
}

/** What the sender calls a delivery, as far as it says. */
export interface Identity {
  id?: string;
  type?: string;
}

export interface Draft {
  id: string;
  type: string;
  /** Seconds since 1970. */
  timestamp: string;
  body: Buffer;
}

/** How one provider signs its webhooks and names them. */
export interface Scheme {
  /** Throws on a secret that cannot be one of this scheme. */
  key(secret: string): Buffer;
  /** Gives the deliveries in the request, or throws a `Rejection`. */
  verify(request: SignedRequest, keys: Buffer[], now: number): Identity[];
  /** The text that the provider expects back, if it has a wish. */
  answer?(request: SignedRequest): string;
  sign(draft: Draft, key: Buffer): { headers: Record<string, string>; body: Buffer };
  sample(id: string, type: string): object;
}

export type RejectionReason =
  'signature' | 'timestamp' | 'missing_header' | 'malformed' | 'browser' | 'too_large' | 'too_slow' | 'busy';

/** Its message is logged and sent back, so it never quotes the request. */
export class Rejection extends Error {
  constructor(
    readonly reason: RejectionReason,
    message: string,
  ) {
    super(message);
  }
}

export function header({ headers }: SignedRequest, name: string): string | undefined {
  return (headers[name] as string | undefined) || undefined;
}

export function requiredHeader(request: SignedRequest, name: string): string {
  const value = header(request, name);
  if (value === undefined) throw new Rejection('missing_header', `The header ${name} is missing`);
  return value;
}
