import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { API_KEY } from '../support/keys.js';
import { aCharge } from '../support/payments.js';
import type { Bench } from './harness.js';
import { type Servers, startPaybeltStack } from './payment-stacks.js';
import { type Load, wrk } from './wrk.js';

/** Each request has its own number in this place. */
const ORDER = '#########';

/** Paybelt with the instant provider, and no cap that it would reach. */
export function startChargingStack(bench: Bench, servers: Servers, settings = {}) {
  return startPaybeltStack(bench, servers, {
    ...settings,
    PROVIDER_MODULES: resolve('dist/test/bench/instant-provider.js'),
    PROVIDER_CONCURRENCY_INSTANT: '300',
  });
}

/** Sends charges that the provider answers with `outcome`, and fails unless every one is accepted. */
export async function sendCharges(
  url: string,
  outcome: 'succeeded' | 'processing',
  {
    batch,
    forOrders,
    ...load
  }: Pick<Load, 'connections' | 'seconds' | 'rate' | 'limit'> & { batch?: number; forOrders?: boolean },
) {
  const charge = () =>
    aCharge(outcome, { provider: 'instant', order_ref: forOrders ? `${randomUUID()}-${ORDER}` : undefined });
  const body = JSON.stringify(batch ? { payments: Array.from({ length: batch }, charge) } : charge());
  const numbered = body.replace(ORDER, `' .. string.format('%0${ORDER.length}d', n) .. '`);
  const script = `
local n = 0
function request()
  n = n + 1
  return 'POST /payments${batch ? '/batch' : ''} HTTP/1.1\\r\\nHost: localhost\\r\\nAuthorization: Bearer ${API_KEY}\\r\\n' ..
    'Idempotency-Key: ${randomUUID()}-' .. n ..
    '\\r\\nContent-Type: application/json\\r\\nContent-Length: ${body.length}\\r\\n\\r\\n${numbered}'
end`;
  const result = await sendAll({ ...load, url, script });
  return { ...result, payments: result.requests * (batch ?? 1) };
}

/** Asks for a cent of each payment in turn. */
export function sendRefunds(url: string, ids: string[], load: Omit<Load, 'url' | 'script'>) {
  const body = '{"amount":"0.01"}';
  const script = `
local ids, n = '${ids.join('')}', 0
function request()
  n = n + 1
  local at = (n % ${ids.length}) * ${ids[0].length}
  return 'POST /payments/' .. ids:sub(at + 1, at + ${ids[0].length}) .. '/refunds HTTP/1.1\\r\\nHost: localhost\\r\\n' ..
    'Authorization: Bearer ${API_KEY}\\r\\nIdempotency-Key: ${randomUUID()}-' .. n ..
    '\\r\\nContent-Type: application/json\\r\\nContent-Length: ${body.length}\\r\\n\\r\\n${body}'
end`;
  return sendAll({ ...load, url, script });
}

async function sendAll(load: Load) {
  const result = await wrk(load);
  if (result.non2xx || result.socketErrors)
    throw new Error(`Not all were accepted: ${JSON.stringify(result)}`);
  return result;
}
