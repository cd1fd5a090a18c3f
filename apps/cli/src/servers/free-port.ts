import { randomInt } from 'node:crypto';
import { createServer } from 'node:net';

// Below the kernel's range for outgoing connections, with the Cluster bus offset too, so that no
// client socket can take the port of a server while that server restarts.
const FIRST_PORT = 12_000;
const CLUSTER_BUS_OFFSET = 10_000;

const handedOut = new Set<number>();

export function isPortFree(port: number, host: string = '127.0.0.1'): Promise<boolean> {
  return new Promise((resolve) => {
    const probe = createServer();
    probe.once('error', () => resolve(false));
    probe.listen(port, host, () => probe.close(() => resolve(true)));
  });
}

export async function freePort({ clusterBus = false }: { clusterBus?: boolean } = {}): Promise<number> {
  for (let attempt = 0; attempt < 1000; attempt++) {
    const port = FIRST_PORT + randomInt(CLUSTER_BUS_OFFSET);
    if (handedOut.has(port)) continue;
    handedOut.add(port);
    if ((await isPortFree(port)) && (!clusterBus || (await isPortFree(port + CLUSTER_BUS_OFFSET))))
      return port;
  }
  throw new Error('Found no free port on 127.0.0.1.');
}
