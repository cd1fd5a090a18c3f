import { once } from 'node:events';
import { createServer, type IncomingHttpHeaders } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import type { EventSender } from './event-sender.js';
import type { Scenario } from './scenario.js';

export interface ServerOptions {
  port?: number;
  /** Keeps the account's objects over a restart. */
  stateFile?: string;
  /** How long a slow payment or refund takes to settle. The default is 8000. */
  laterMs?: number;
  /** The id of the simulated account. */
  accountId?: string;
}

export interface HttpRequest {
  method: string;
  path: string;
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: string;
}

export interface HttpAnswer {
  status: number;
  headers?: Record<string, string>;
  body?: string;
}

/** What the simulators of all providers share: a server on loopback, scripts, and webhooks. */
export abstract class SimulatorServer {
  url = '';
  port = 0;
  private events?: EventSender;
  private readonly server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
    const { method = '', url = '', headers } = request;
    text(request)
      .then((body) => {
        const { pathname: path, searchParams: query } = new URL(url, this.url);
        const answer = this.respond({ method, path, query, headers, body });
        if (answer) response.writeHead(answer.status, answer.headers).end(answer.body);
      })
      .catch(() => response.destroy());
  });

  constructor(protected readonly scenario: Scenario) {}

  async listen(port = 0): Promise<void> {
    await once(this.server.listen(port, '127.0.0.1'), 'listening');
    this.port = (this.server.address() as AddressInfo).port;
    this.url = `http://127.0.0.1:${this.port}`;
  }

  /** Does something at the provider of which no webhook tells. */
  silently<Result>(action: () => Result): Result {
    return this.scenario.silentIf(true, action);
  }

  async close(): Promise<void> {
    this.scenario.close();
    const closed = once(this.server.close(), 'close');
    this.server.closeAllConnections();
    await Promise.all([closed, this.events?.close()]);
  }

  /** Returns nothing for an answer that is lost. */
  protected abstract respond(request: HttpRequest): HttpAnswer | undefined;

  protected useSender(sender: EventSender): void {
    void this.events?.close();
    this.events = sender;
  }

  protected sendEvent(event: object): void {
    if (!this.scenario.isSilent) this.events?.send(event);
  }
}
