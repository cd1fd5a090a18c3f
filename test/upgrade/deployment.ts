import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { ADMIN_KEY, API_KEY } from '../support/keys.js';

// The snapshot ages, so everything that expires is given decades.
export const DECADES_MS = 40 * 365 * 24 * 3_600_000;

// It is CommonJS, so that both Jest and a real process can load it.
const BANK_MODULE = `module.exports = ({ BANK_URL }) => ({
  name: 'bank',
  keyLifetimeMs: ${DECADES_MS},
  charge: async ({ id }, { signal }) => (await fetch(BANK_URL + id, { method: 'PUT', signal })).json(),
  check: async ({ id }, { signal }) => (await fetch(BANK_URL + id, { signal })).json(),
});`;

/** The settings of the deployment, which are the same before and after the upgrade. */
export function deploymentSettings(folder: string, bankUrl: string) {
  writeFileSync(join(folder, 'bank.cjs'), BANK_MODULE);
  return {
    API_KEYS: API_KEY,
    ADMIN_KEYS: ADMIN_KEY,
    PROVIDER_MODULES: join(folder, 'bank.cjs'),
    BANK_URL: bankUrl,
    WEBHOOK_RETENTION_DAYS: '36500',
    WEBHOOK_SOURCE_DEFAULT: 'none',
    WEBHOOK_SOURCE_STRIPE: 'stripe:whsec_upgrade',
    SECRETS_KEY: 'ab'.repeat(32),
    OUTBOUND_ALLOW_CIDRS: '127.0.0.1/32',
  };
}

/** A bank that books every charge that reaches it, so a charge that is sent twice shows twice in `debits`. */
export async function startBank(debits: string[] = []) {
  const server = createServer((request, response) => {
    const id = request.url!.slice(1);
    if (request.method === 'PUT') debits.push(id);
    const status = debits.includes(id) ? bank.outcome : 'never_received';
    if (status !== 'no answer') response.end(JSON.stringify({ status }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const bank = {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}/`,
    debits,
    outcome: 'succeeded',
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
  return bank;
}
