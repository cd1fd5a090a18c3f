import { freePort } from '../../apps/cli/src/servers/free-port.js';
import type { Certificate } from './certificates.js';
import type { Network } from './network.js';
import { type PrivateRedis, startTestRedis, type TestRedisOptions } from './servers.js';

const CLUSTER_BUS_OFFSET = 10_000;

/** How clients and the other servers reach a server. Only redis-cli then uses its plain port. */
export interface Reachability {
  /** A self-signed certificate, which is also the authority. */
  tls?: Certificate;
  network?: Network;
}

/** Starts the servers of one topology, and knows under which port and address the others see each. */
export class RedisLauncher {
  private readonly places = new Map<PrivateRedis, { port: number; address?: string }>();

  constructor(
    private readonly password: string,
    private readonly reachability: Reachability,
  ) {}

  async start({ config = [], ...options }: TestRedisOptions) {
    const { tls, network } = this.reachability;
    const publicPort = tls || network ? await freePort({ clusterBus: true }) : undefined;
    const address = network?.newAddress();
    const lines = [
      ...(tls ? [...tlsLines(publicPort!, tls), 'tls-auth-clients no'] : []),
      ...(address ? announcements(address, publicPort!, options.sentinel) : []),
    ];
    const server = await startTestRedis({
      ...options,
      password: this.password,
      config: [...lines, ...config],
    });
    this.places.set(server, { port: publicPort ?? server.port, address });
    for (const offset of [0, CLUSTER_BUS_OFFSET]) {
      await network?.expose(address!, server.port + offset, publicPort! + offset);
    }
    return server;
  }

  portOf(server: PrivateRedis) {
    return this.places.get(server)!.port;
  }

  /** Only on a network. */
  addressOf(server: PrivateRedis) {
    return this.places.get(server)!.address!;
  }
}

export function tlsLines(port: number, { certificate, key }: Certificate) {
  return [
    `tls-port ${port}`,
    `tls-cert-file ${certificate}`,
    `tls-key-file ${key}`,
    `tls-ca-cert-file ${certificate}`,
    'tls-replication yes',
    'tls-cluster yes',
  ];
}

function announcements(address: string, port: number, isSentinel = false) {
  const ofSentinel = ['sentinel announce-ip 127.0.0.1', `sentinel announce-port ${port}`];
  const ofServer = [
    `replica-announce-port ${port}`,
    'cluster-announce-ip 127.0.0.1',
    `cluster-announce-port ${port}`,
    `cluster-announce-bus-port ${port + CLUSTER_BUS_OFFSET}`,
  ];
  return [`bind-source-addr ${address}`, ...(isSentinel ? ofSentinel : ofServer)];
}
