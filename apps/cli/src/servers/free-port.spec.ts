import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { resolve } from 'node:path';
import { spawnNode } from '../../../../test/support/paybelt-process.js';
import { freePort, isPortFree, reservePort } from './free-port.js';

it('keeps a port from other processes although nothing listens on it yet', async () => {
  const port = await freePort();
  expect(await isPortFree(port)).toBe(true);
  expect(await reservePort(port)).toBe(false);

  const script = `
    const { reservePort } = await import('${resolve('dist/apps/cli/src/servers/free-port.js')}');
    console.log(await reservePort(${port}));`;
  const other = spawnNode('-', [], {}, { nodeArgs: ['--input-type=module', '-e', script] });
  await other.exited;
  expect(other.output).toBe('false\n');
});

it('does not reserve a port on which something listens', async () => {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  expect(await reservePort((server.address() as AddressInfo).port)).toBe(false);
  server.close();
});
