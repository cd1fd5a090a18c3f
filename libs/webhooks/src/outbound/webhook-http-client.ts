import type { IncomingHttpHeaders } from 'node:http';
import { Injectable, type OnApplicationShutdown } from '@nestjs/common';
import type { Dispatcher, Pool } from 'undici';
import { standard } from '../schemes/standard.js';
import { guardedConnector } from './connector.js';
import type { Content } from './feed.js';
import { VIA_HEADER } from './forwarded-headers.js';
import { OutboundSettings } from '../endpoints/outbound-settings.js';

const KEPT_RESPONSE_BYTES = 500;
const READ_RESPONSE_BYTES = 65_536;

export interface Target {
  /** The endpoint's id. */
  endpoint: string;
  url: URL;
  /** There are several while a rotation overlaps. */
  keys: Buffer[];
  headers: Record<string, string>;
}

export interface Outcome {
  /** By `performance.now()`. */
  startedAt: number;
  durationMs: number;
  statusCode?: number;
  retryAfter?: string;
  /** Why there was no answer. */
  error?: string;
  /** The start of a refusal. */
  response?: string;
}

export function isSuccess(statusCode: number | null | undefined): boolean {
  return statusCode != null && statusCode >= 200 && statusCode < 300;
}

/** Makes one signed call. It follows no redirect and never rejects. */
@Injectable()
export class WebhookHttpClient implements OnApplicationShutdown {
  private readonly pools = new Map<string, { origin: string; pool: Pool }>();
  private newPool?: (origin: string) => Pool;

  constructor(private readonly settings: OutboundSettings) {}

  async send(target: Target, id: string, content: Content, body: Buffer): Promise<Outcome> {
    this.newPool ??= await this.loadUndici();
    // The receiver compares the timestamp with its own clock, so it is the real time even if `Clock` was advanced.
    const webhook = { id, type: '', timestamp: String(Math.floor(Date.now() / 1000)), body };
    const signatures = target.keys.map((key) => standard.sign(webhook, key, {}).headers['webhook-signature']);
    const headers: Record<string, string> = {
      'user-agent': 'Paybelt',
      ...content.headers,
      ...target.headers,
      'webhook-id': id,
      'webhook-timestamp': webhook.timestamp,
      'webhook-signature': signatures.join(' '),
    };
    if (headers['paybelt-source']) {
      headers[VIA_HEADER] = headers[VIA_HEADER]
        ? `${headers[VIA_HEADER]}, ${target.endpoint}`
        : target.endpoint;
    }
    const { pathname, search } = target.url;
    const path = content.query
      ? `${pathname}${search}${search ? '&' : '?'}${content.query}`
      : pathname + search;
    return new Promise((resolve) => {
      this.poolOf(target).dispatch(
        { method: 'POST', path, headers, body },
        new Call(this.settings.timeoutMs, resolve),
      );
    });
  }

  async onApplicationShutdown(): Promise<void> {
    await Promise.all([...this.pools.values()].map(({ pool }) => pool.destroy()));
  }

  /** It takes several megabytes, so only a process that sends loads it. */
  private async loadUndici(): Promise<(origin: string) => Pool> {
    const undici = await import('undici');
    const connect = guardedConnector(
      undici.buildConnector,
      this.settings.allowedRanges,
      this.settings.timeoutMs,
    );
    // A call has one deadline of its own, which an answer that trickles cannot extend.
    return (origin) => new undici.Pool(origin, { connect, headersTimeout: 0, bodyTimeout: 0 });
  }

  private poolOf({ endpoint, url: { origin } }: Target): Pool {
    const known = this.pools.get(endpoint);
    if (known?.origin === origin) return known.pool;
    void known?.pool.close();
    const pool = this.newPool!(origin);
    this.pools.set(endpoint, { origin, pool });
    return pool;
  }
}

class Call implements Dispatcher.DispatchHandler {
  private readonly outcome: Outcome = { startedAt: performance.now(), durationMs: 0 };
  private readonly timer: NodeJS.Timeout;
  private controller?: Dispatcher.DispatchController;
  private bytes = 0;
  private ended = false;

  constructor(
    timeout: number,
    private readonly resolve: (outcome: Outcome) => void,
  ) {
    this.timer = setTimeout(() => this.abort(), timeout);
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.controller = controller;
    if (this.ended) this.abort();
  }

  onResponseStart(_controller: unknown, statusCode: number, headers: IncomingHttpHeaders): void {
    this.outcome.statusCode = statusCode;
    this.outcome.retryAfter = headers['retry-after']?.toString();
  }

  onResponseData(_controller: unknown, chunk: Buffer): void {
    if (this.bytes < KEPT_RESPONSE_BYTES && !isSuccess(this.outcome.statusCode)) {
      const text = chunk.toString('utf8', 0, KEPT_RESPONSE_BYTES - this.bytes);
      this.outcome.response = (this.outcome.response ?? '') + text;
    }
    this.bytes += chunk.length;
    if (this.bytes > READ_RESPONSE_BYTES) this.abort();
  }

  onResponseEnd(): void {
    this.end();
  }

  onResponseError(_controller: unknown, error: Error & { code?: string }): void {
    this.end(String(error.code ?? error.name).slice(0, 100));
  }

  private abort(): void {
    this.end('timeout');
    this.controller?.abort(new Error('Aborted'));
  }

  /** Once the status has come it stands, whatever happens to the body. */
  private end(error?: string): void {
    if (this.ended) return;
    this.ended = true;
    clearTimeout(this.timer);
    this.outcome.durationMs = Math.round(performance.now() - this.outcome.startedAt);
    if (this.outcome.statusCode === undefined) this.outcome.error = error;
    this.resolve(this.outcome);
  }
}
