import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';

interface Link {
  client: Socket;
  server: Socket;
  source: string;
  lostBytes: boolean;
}

type Direction = 'requests' | 'replies';

/** Stands between a client and one of the tests' servers on loopback, and breaks the link on demand. */
export class TcpProxy {
  url!: string;
  port!: number;
  private readonly links = new Set<Link>();
  private readonly dropping = new Set<Direction>();
  private readonly listener = createServer({ noDelay: true }, (client) => this.link(client));
  private delayMs = 0;
  private trigger?: { pattern: RegExp; action: () => void };

  constructor(
    private readonly target: URL,
    /** Whether nothing passes now between the server and a client at this address. */
    private readonly isBlocked: (source: string) => boolean = () => false,
  ) {}

  async listen(port = 0) {
    await once(this.listener.listen(port, '127.0.0.1'), 'listening');
    this.port = (this.listener.address() as AddressInfo).port;
    this.url = Object.assign(new URL(this.target), { port: this.port }).href.replace(/\/$/, '');
    return this;
  }

  /** Holds bytes back this long in each direction. */
  delay(ms: number) {
    this.delayMs = ms;
  }

  /** The server still gets and runs requests, but the client hears nothing. */
  dropReplies() {
    this.dropping.add('replies');
  }

  /** Like a pulled cable: nothing passes, not even the end of a connection. */
  silence() {
    this.dropping.add('requests').add('replies');
  }

  /** Acts once, when a client sends matching bytes. Those still reach the server. */
  after(pattern: RegExp, action: () => void) {
    this.trigger = { pattern, action };
  }

  cut() {
    for (const link of this.links) this.reset(link);
  }

  /** A stream with a gap would pair replies with the wrong requests, which TCP never does, so those are reset. */
  heal() {
    this.dropping.clear();
    this.delayMs = 0;
    this.trigger = undefined;
    for (const link of this.links) if (link.lostBytes) this.reset(link);
  }

  async close() {
    this.cut();
    await new Promise((resolve) => this.listener.close(resolve));
  }

  private link(client: Socket) {
    const server = connect({ host: '127.0.0.1', port: Number(this.target.port), noDelay: true });
    const link = { client, server, source: client.remoteAddress ?? '', lostBytes: false };
    this.links.add(link);
    this.forward(link, client, server, 'requests');
    this.forward(link, server, client, 'replies');
  }

  private forward(link: Link, from: Socket, to: Socket, direction: Direction) {
    let inOrder = Promise.resolve();
    const pass = (deliver: () => void) => {
      if (this.dropping.has(direction) || this.isBlocked(link.source)) return void (link.lostBytes = true);
      const due = this.delayMs > 0 ? sleep(this.delayMs) : undefined;
      inOrder = inOrder.then(() => due).then(deliver);
    };
    from.on('data', (chunk) => {
      pass(() => to.write(chunk));
      if (direction === 'requests') this.fireTrigger(chunk);
    });
    from.on('error', () => from.destroy());
    from.on('close', () => {
      if (to.destroyed) this.links.delete(link);
      else pass(() => to.end());
    });
  }

  private fireTrigger(chunk: Buffer) {
    if (!this.trigger?.pattern.test(chunk.toString('latin1'))) return;
    const { action } = this.trigger;
    this.trigger = undefined;
    action();
  }

  private reset(link: Link) {
    link.client.destroy();
    link.server.destroy();
    this.links.delete(link);
  }
}

export function startProxy(url: string): Promise<TcpProxy> {
  return new TcpProxy(new URL(url)).listen();
}
