import http from 'node:http';
import https from 'node:https';
import { text as readText } from 'node:stream/consumers';
import { CLIENT_PREFIX, parseClient, type Settings } from '#platform/settings';
import type { QueueView } from '../../../gateway/src/queues/queues.dto.js';
import { CommandError, EXIT, type OutputOptions } from '../terminal/output.js';
import { printable } from '../terminal/table.js';
import { settingsBesideUp } from '../up/shared-settings.js';
import { gatewayPort, gatewayUrl } from '../up/plan.js';

export interface GatewayOptions extends OutputOptions {
  url?: string;
}

type Method = 'GET' | 'POST' | 'DELETE';

interface Call {
  body?: string | Buffer;
  headers?: Record<string, string>;
  /** Milliseconds; 0 waits for as long as it takes. */
  timeout?: number;
}

/** How the operator's commands reach a running gateway. Keys come from the settings, never from the command line. */
export class GatewayClient {
  readonly settings: Settings = settingsBesideUp();
  readonly url: string;

  constructor({ url }: GatewayOptions) {
    this.url = url ?? defaultUrl(this.settings);
  }

  async queues(): Promise<QueueView[]> {
    return (await this.get<{ data: QueueView[] }>('/admin/queues')).data;
  }

  get<T>(path: string, query: Record<string, string | number | undefined> = {}): Promise<T> {
    const given = Object.entries(query).flatMap(([name, value]): [string, string][] =>
      value === undefined ? [] : [[name, `${value}`]],
    );
    return this.callWithKey('GET', given.length ? `${path}?${new URLSearchParams(given)}` : path, {});
  }

  post<T>(path: string, body: unknown, { headers, timeout }: Call = {}): Promise<T> {
    const json = { 'content-type': 'application/json', ...headers };
    return this.callWithKey('POST', path, {
      body: Buffer.from(JSON.stringify(body)),
      headers: json,
      timeout,
    });
  }

  async delete(path: string): Promise<void> {
    await this.callWithKey('DELETE', path, {});
  }

  /** The key that can do the most under this path. */
  keyFor(path: string): string | undefined {
    const { settings } = this;
    const clients = settings
      .namesWithPrefix(CLIENT_PREFIX)
      .map((name) =>
        settings.parse(name, (text) => parseClient(text, name.slice(CLIENT_PREFIX.length).toLowerCase()))!,
      );
    const keysOf = (role: string): string[] =>
      clients.flatMap((client) => (client.role === role ? client.keys : []));
    const adminKeys = [...settings.list('ADMIN_KEYS'), ...keysOf('admin')];
    if (path.startsWith('/admin')) return [...adminKeys, ...keysOf('viewer')][0];
    return [...settings.list('API_KEYS'), ...adminKeys, ...keysOf('viewer'), ...keysOf('app')][0];
  }

  /** Sends no key, and takes any status for an answer. */
  async call(method: Method, path: string, call: Call = {}): Promise<{ status: number; text: string }> {
    const { body, headers, timeout = 10_000 } = call;
    // Node's own client, because loading undici, or fetch, would be most of a command's time.
    const { request } = this.url.startsWith('https:') ? https : http;
    try {
      const sent = request(this.url + path, { method, headers, timeout, agent: false });
      sent.on('timeout', () => sent.destroy(new Error(`silent for ${timeout / 1000} s`))).end(body);
      const response = await new Promise<http.IncomingMessage>((resolve, reject) =>
        sent.on('response', resolve).on('error', reject),
      );
      return { status: response.statusCode!, text: await readText(response) };
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      throw new CommandError(
        `No answer from a gateway at ${this.url} (${code ?? message}). Start one, or name it with --url.`,
        EXIT.unreachable,
      );
    }
  }

  private async callWithKey<T>(method: Method, path: string, call: Call): Promise<T> {
    const admin = path.startsWith('/admin');
    const key = this.keyFor(path);
    const headers = { ...call.headers, ...(key && { authorization: `Bearer ${key}` }) };
    const { status, text } = await this.call(method, path, { ...call, headers });
    if (status === 204) return undefined as T;
    if (status < 300 && text.startsWith('{')) return JSON.parse(text) as T;
    if (status < 400) throw new Error(`What answers at ${this.url} is not a Paybelt gateway. Check --url.`);
    if (status === 401 || (status === 404 && ['/admin/queues', '/admin/status'].includes(path))) {
      const setting = admin ? 'ADMIN_KEYS' : 'API_KEYS';
      throw new Error(
        `The gateway answered ${status}. Set ${setting} to a key that the gateway has in its ${setting}.`,
      );
    }
    throw new Error(`The gateway answered ${status}: ${problemDetail(text)}`);
  }
}

export function problemDetail(text: string): string {
  try {
    const { detail, errors = [] } = JSON.parse(text) as {
      detail: string;
      errors?: { pointer: string; detail: string }[];
    };
    return printable([detail, ...errors.map((error) => `${error.pointer}: ${error.detail}`)].join('; '));
  } catch {
    return printable(text.slice(0, 200));
  }
}

function defaultUrl(settings: Settings): string {
  const listening = settings.text('HOST') ?? '0.0.0.0';
  const host = ['0.0.0.0', '::'].includes(listening) ? '127.0.0.1' : listening;
  return gatewayUrl(host, gatewayPort(settings));
}
