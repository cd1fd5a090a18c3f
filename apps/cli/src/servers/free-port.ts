import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { createServer } from 'node:net';

// Below the kernel's range for outgoing connections, with the Cluster bus offset too, so that no
// client socket can take the port of a server while that server restarts.
const FIRST_PORT = 12_000;
const CLUSTER_BUS_OFFSET = 10_000;

export function isPortFree(port: number, host: string = '127.0.0.1'): Promise<boolean> {
  return new Promise((resolve) => {
    const probe = createServer();
    probe.once('error', () => resolve(false));
    probe.listen(port, host, () => probe.close(() => resolve(true)));
  });
}

/**
 * Resolves to whether the port is free and now reserved for as long as this process lives. A port also looks free
 * while its server is starting or restarting, so the reservation is the UDP port of the same number, which only
 * one process can hold.
 */
export async function reservePort(port: number): Promise<boolean> {
  const reservation = createSocket('udp4').unref();
  try {
    await once(reservation.bind(port, '127.0.0.1'), 'listening');
  } catch {
    reservation.close();
    return false;
  }
  return isPortFree(port);
}

/** A port on loopback that no other call gives out, in this process or another, until this process ends. */
export async function freePort({ clusterBus = false }: { clusterBus?: boolean } = {}): Promise<number> {
  for (let attempt = 0; attempt < 1000; attempt++) {
    const port = FIRST_PORT + randomInt(CLUSTER_BUS_OFFSET);
    if ((await reservePort(port)) && (!clusterBus || (await isPortFree(port + CLUSTER_BUS_OFFSET))))
      return port;
  }
  throw new Error('Found no free port on 127.0.0.1.');
}
