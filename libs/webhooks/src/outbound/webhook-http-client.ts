import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import { OutboundSettings } from '../endpoints/outbound-settings.js';
import { standard } from '../schemes/standard.js';
import { type Connector, guardedConnector } from './connector.js';
import type { Content } from './feed.js';
import { VIA_HEADER } from './forwarded-headers.js';
import { HttpConnection, type Outcome } from './http-connection.js';

export interface Target {
  /** The endpoint's id. */
  endpoint: string;
  url: URL;
  /** There are several while a rotation overlaps. */
  keys: Buffer[];
  headers: Record<string, string>;
}

/** Makes one signed call. It follows no redirect and never rejects. */
@Injectable()
export class WebhookHttpClient implements OnApplicationShutdown {
  private readonly connect: Connector;
  private readonly open = new Set<HttpConnection>();
  /** A change of an endpoint makes a new target, whose calls start on new connections. */
  private readonly idle = new WeakMap<Target, HttpConnection[]>();

  constructor(private readonly settings: OutboundSettings) {
    this.connect = guardedConnector(settings.allowedRanges);
  }

  async send(target: Target, id: string, content: Content, body: Buffer): Promise<Outcome> {
    const idle = this.idle.get(target) ?? this.idle.set(target, []).get(target)!;
    let connection = idle.pop();
    for (; connection && !connection.isUsable; connection = idle.pop()) connection.close();
    connection ??= this.newConnection(target.url);
    const outcome = await connection.request(requestHead(target, id, content, body), body);
    if (connection.isUsable) idle.push(connection);
    else connection.close();
    return outcome;
  }

  onApplicationShutdown(): void {
    for (const connection of this.open) connection.close();
  }

  private newConnection(url: URL): HttpConnection {
    const connection: HttpConnection = new HttpConnection(
      (onread) => this.connect(url, onread).on('close', () => this.open.delete(connection)),
      this.settings.timeoutMs,
    );
    this.open.add(connection);
    return connection;
  }
}

/** No name or value can hold a line break: an endpoint's are validated, and `forwardedHeaders` checks a sender's. */
function requestHead(
  { url, keys, headers: own, endpoint }: Target,
  id: string,
  content: Content,
  body: Buffer,
): string {
  // The receiver compares the timestamp with its own clock, so it is the real time even if `Clock` was advanced.
  const webhook = { id, type: '', timestamp: String(Math.floor(Date.now() / 1000)), body };
  const signatures = keys.map((key) => standard.sign(webhook, key, {}).headers['webhook-signature']);
  const { headers, query } = content;
  const search = query ? `${url.search}${url.search ? '&' : '?'}${query}` : url.search;
  let head =
    `POST ${url.pathname}${search} HTTP/1.1\r\nhost: ${url.host}\r\ncontent-length: ${body.length}\r\n` +
    `webhook-id: ${id}\r\nwebhook-timestamp: ${webhook.timestamp}\r\nwebhook-signature: ${signatures.join(' ')}\r\n`;
  if (!(own['user-agent'] ?? headers['user-agent'])) head += 'user-agent: Paybelt\r\n';
  for (const name in own) head += `${name}: ${own[name]}\r\n`;
  for (const name in headers) {
    if (!Object.hasOwn(own, name) && name !== VIA_HEADER) head += `${name}: ${headers[name]}\r\n`;
  }
  if (headers['paybelt-source']) {
    head += `${VIA_HEADER}: ${headers[VIA_HEADER] ? `${headers[VIA_HEADER]}, ` : ''}${endpoint}\r\n`;
  }
  return `${head}\r\n`;
}
