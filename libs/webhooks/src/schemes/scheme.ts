import type { IncomingHttpHeaders } from 'node:http';

export interface WebhookRequest {
  /** The names are in lower case. */
  headers: IncomingHttpHeaders;
  /** The query string as it was sent, without the question mark. */
  query?: string;
  /** The exact bytes, unpacked if they came with a Content-Encoding. Copy them to keep them past the answer. */
  body: Buffer;
  /** The bytes as they arrived, if `body` was unpacked. Some senders sign these instead. */
  compressedBody?: Buffer;
}

/** What the sender calls a webhook. One without an id gets a fresh one, so its repeats are stored too. */
export interface WebhookIdentity {
  id?: string;
  type?: string;
}

/** The values of a source's `WEBHOOK_OPTIONS_<NAME>` setting. */
export type SourceOptions = Readonly<Record<string, string | undefined>>;

export interface SourceConfig {
  /** The current secret and, during a rotation, the older one. */
  keys: Buffer[];
  options: SourceOptions;
}

export interface OptionRule {
  required?: boolean;
  /** The values that it may have, in lower case. */
  choices?: string[];
}

export interface UnsignedWebhook {
  id: string;
  type: string;
  /** Seconds since 1970. */
  timestamp: string;
  body: Buffer;
}

export interface SignedWebhook {
  headers: Record<string, string>;
  body: Buffer;
}

/** How one sender signs its webhooks and names them. */
export interface WebhookScheme {
  /** The word before the colon in `WEBHOOK_SOURCE_<NAME>`: up to 16 lower-case letters, digits or underscores. */
  name: string;
  /** The options that a source of this scheme may have. */
  options?: Record<string, OptionRule>;
  /** Throws if the options of a source do not fit together. */
  checkOptions?(options: SourceOptions): void;
  /** Set it if no secret can hold a comma. `WEBHOOK_SOURCE_<NAME>` may then list two, with a comma between them. */
  commaFreeSecrets?: boolean;
  /** Decodes a secret, and throws if it cannot be one of this scheme. By default the key is its UTF-8 bytes. */
  key?(secret: string): Buffer;
  /** Gives one identity for each event in the request and none for a ping, or throws a `WebhookRejection`. */
  verify(
    request: WebhookRequest,
    source: SourceConfig,
    now: number,
  ): WebhookIdentity[] | Promise<WebhookIdentity[]>;
  /** The text to answer with, if the sender expects a particular one. */
  answer?(request: WebhookRequest): string;
  /** Signs a test webhook as the sender would. */
  sign?(webhook: UnsignedWebhook, key: Buffer, options: SourceOptions): SignedWebhook;
  /** The body of a test webhook. */
  sample?(id: string, type: string, options: SourceOptions): object;
}

/** A processor knows only the built-in schemes, so only they can take part in an erasure. */
export interface BuiltInScheme extends WebhookScheme {
  /** The ids in a webhook about a payment by which the sender's other webhooks name that payment. */
  linkedIds?(body: string): string[];
}

export type RejectionReason =
  | 'signature'
  | 'timestamp'
  | 'missing_header'
  | 'malformed'
  | 'browser'
  | 'too_large'
  | 'too_slow'
  | 'busy'
  | 'certificate';

/** Its message is logged and sent back, so it must not quote the request. */
export class WebhookRejection extends Error {
  constructor(
    readonly reason: RejectionReason,
    message: string,
  ) {
    super(message);
  }
}

export function keyOf(scheme: WebhookScheme, secret: string): Buffer {
  return scheme.key?.(secret) ?? Buffer.from(secret);
}

export function header({ headers }: WebhookRequest, name: string): string | undefined {
  return (headers[name] as string | undefined) || undefined;
}

export function requiredHeader(request: WebhookRequest, name: string): string {
  const value = header(request, name);
  if (value === undefined) throw new WebhookRejection('missing_header', `The header ${name} is missing`);
  return value;
}

/** The byte sequences that a sender may have signed. */
export function signedBodies({ body, compressedBody }: WebhookRequest): Buffer[] {
  return compressedBody ? [body, compressedBody] : [body];
}

export function wrongSignature(hint?: string): WebhookRejection {
  const message = "The signature does not match the source's secret";
  return new WebhookRejection('signature', hint ? `${message}, ${hint}` : message);
}
