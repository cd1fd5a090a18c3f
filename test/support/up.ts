import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from '../../apps/cli/src/servers/free-port.js';
import { openDatabase } from './database.js';
import { type Env, type PaybeltProcess, spawnPaybelt } from './paybelt-process.js';

// Creating a MySQL data folder can be slow.
const UP_TIMEOUT_MS = 150_000;

export const FIRST_PAYMENTS = [
  { first_name: 'JOHN', last_name: 'DOE', payment_mode: 'CASH', payment_ref_no: '-', amount: 5000.25 },
  { first_name: 'MARY', last_name: 'SMITH', payment_mode: 'CHEQUE', payment_ref_no: '985', amount: 985.65 },
  {
    first_name: 'ANN',
    last_name: 'JACOBS',
    payment_mode: 'PAYPAL',
    payment_ref_no: 'ABC-XYZ',
    amount: 15.25,
  },
];

export type Up = Awaited<ReturnType<typeof startUp>>;

/** Runs `paybelt up` in a folder, on a free port. `launch` can start another copy of the command than the build. */
export async function startUp(
  cwd: string,
  env: Env = {},
  launch = (settings: Env): PaybeltProcess => spawnPaybelt(['up'], settings, { cwd }),
) {
  const PORT = String(await freePort());
  const up = launch({ ...env, PORT });
  await up.untilOutput(/Paybelt is up/, UP_TIMEOUT_MS);
  const { running } = JSON.parse(readFileSync(join(cwd, '.paybelt/up.json'), 'utf8'));
  return Object.assign(up, {
    url: `http://127.0.0.1:${PORT}`,
    redisUrl: running.REDIS_URL as string,
    database: openDatabase(env.DATABASE_URL ?? running.DATABASE_URL),
  });
}

export async function postJson(url: string, body: unknown, headers: Record<string, string> = {}) {
  const request = { method: 'POST', headers: { 'content-type': 'application/json', ...headers } };
  const response = await fetch(url, { ...request, body: JSON.stringify(body) });
  return { status: response.status, body: (await response.json()) as any };
}
