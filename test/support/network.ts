import { TcpProxy } from './tcp-proxy.js';

/**
 * Lets processes on one machine be partitioned. Each connects from a loopback address of its own, and each server
 * is reached through a proxy, which drops what would cross the partition.
 */
export class Network {
  private readonly proxies: TcpProxy[] = [];
  private side = new Set<string>();
  private members = 0;

  newAddress(): string {
    return `127.0.1.${++this.members}`;
  }

  /** Makes a port of the member at `address` reachable at `publicPort`. */
  async expose(address: string, port: number, publicPort: number) {
    const isBlocked = (source: string) => this.side.has(source) !== this.side.has(address);
    this.proxies.push(await new TcpProxy(new URL(`tcp://127.0.0.1:${port}`), isBlocked).listen(publicPort));
  }

  /** From now on these addresses reach only each other. */
  cutOff(addresses: string[]) {
    this.side = new Set(addresses);
  }

  heal() {
    this.side.clear();
    for (const proxy of this.proxies) proxy.heal();
  }

  async close() {
    await Promise.all(this.proxies.map((proxy) => proxy.close()));
  }
}
