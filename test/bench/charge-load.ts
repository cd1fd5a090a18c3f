import { randomUUID } from 'node:crypto';
import { resolve } from 'node:path';
import { API_KEY } from '../support/keys.js';
import { aCharge } from '../support/payments.js';
import type { Bench } from './harness.js';
import { type Servers, startPaybeltStack } from './payment-stacks.js';
import { type Load, wrk } from './wrk.js';

/** Paybelt with the instant provider, and no cap that it would reach. */
export function startChargingStack(bench: Bench, servers: Servers, settings = {}) {
  return startPaybeltStack(bench, servers, {
    ...settings,
    PROVIDER_MODULES: resolve('dist/test/bench/instant-provider.js'),
    PROVIDER_CONCURRENCY_INSTANT: '1000',
  });
}

/** Sends charges that the provider answers with `outcome`, and fails unless every one is accepted. */
export async function sendCharges(
  url: string,
  outcome: 'succeeded' | 'processing',
  { batch, ...load }: Pick<Load, 'connections' | 'seconds' | 'rate' | 'limit'> & { batch?: number },
) {
  const charge = () => aCharge(outcome, { provider: 'instant' });
  const body = JSON.stringify(batch ? { payments: Array.from({ length: batch }, charge) } : charge());
  const script = `
local n = 0
function request()
  n = n + 1
  return 'POST /payments${batch ? '/batch' : ''} HTTP/1.1\\r\\nHost: localhost\\r\\nAuthorization: Bearer ${API_KEY}\\r\\n' ..
    'Idempotency-Key: ${randomUUID()}-' .. n ..
    '\\r\\nContent-Type: application/json\\r\\nContent-Length: ${body.length}\\r\\n\\r\\n${body}'
end`;
  const result = await wrk({ ...load, url, script });
  if (result.non2xx || result.socketErrors)
    throw new Error(`Not all were accepted: ${JSON.stringify(result)}`);
  return { ...result, payments: result.requests * (batch ?? 1) };
}
