import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { Providers } from '#payments';
import { bootGateway, migrateDatabase } from '../../support/apps.js';
import { startProcessor } from '../../support/paybelt-process.js';
import { WRONG_TOTALS } from '../../support/payments.js';
import { makeTempFolder, removeFolder } from '../../support/temp-folder.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { CarelessBank } from './bank.js';
import { lifeThrough } from './life.js';

const BANK_MODULE = `export default ({ BANK_URL }) => {
  const ask = (method) => async ({ id, minorUnits }, { signal }) =>
    (await fetch([BANK_URL, id, minorUnits, process.pid].join('/'), { method, signal })).json();
  const paid = async () => ({ status: 'succeeded' });
  return { name: 'bank', keyLifetimeMs: 3_600_000, charge: paid, check: paid, refund: ask('PUT'), checkRefund: ask('GET') };
};`;

const servers = useServers();
const folder = makeTempFolder('refunds');
afterAll(() => removeFolder(folder));

it('pays out no more than was captured while replicas are killed and frozen in the middle of refunds', async () => {
  // The bank knows each key and no limit. The replicas that send its 5th and 12th refund never hear the answer.
  const payouts = new Map<string, number>();
  const victims: number[] = [];
  const bank = createServer((request, response) => {
    const [, id, cents, pid] = request.url!.split('/');
    if (request.method === 'PUT') payouts.set(id, Number(cents));
    if (payouts.size >= [5, 12][victims.length] && !victims.includes(Number(pid))) {
      process.kill(Number(pid), victims.push(Number(pid)) === 1 ? 'SIGKILL' : 'SIGSTOP');
    }
    response.end(JSON.stringify({ status: payouts.has(id) ? 'succeeded' : 'never_received' }));
  });
  await once(bank.listen(0, '127.0.0.1'), 'listening');
  writeFileSync(join(folder, 'bank.mjs'), BANK_MODULE);
  const env = {
    ...servers.env,
    PROVIDER_MODULES: join(folder, 'bank.mjs'),
    BANK_URL: `http://127.0.0.1:${(bank.address() as AddressInfo).port}`,
    PROVIDER_CONCURRENCY_BANK: '3',
    STATUS_CHECK_DELAY_MS: '50',
    QUEUE_LEASE_MS: '1500',
  };
  await migrateDatabase(env);
  const gateway = await bootGateway(servers.env, {
    customize: (builder) =>
      builder.overrideProvider(Providers).useValue(new Providers([new CarelessBank('bank', 0)])),
  });
  const processors = await Promise.all([1, 2, 3].map(() => startProcessor(env)));
  const { get, paid, refund } = lifeThrough(() => gateway);
  try {
    const id = await paid('account', { provider: 'bank', amount: 100 });
    await Promise.all(Array.from({ length: 50 }, () => refund(id, { amount: 3 }, {})));
    await until(async () => (await get(`/payments/${id}`)).amount_refunded === '99.0000', {
      timeout: 40_000,
    });
    expect(victims).toHaveLength(2);

    // The frozen replica wakes, and finishes its calls with what it knew before.
    process.kill(victims[1], 'SIGCONT');
    await processors.find(({ pid }) => pid === victims[1])!.stop();
    // Requests that a victim held are recorded, and rejected, only once the last replica has them.
    await until(async () => (await servers.database.count('payment_operations', `kind = 'refund'`)) >= 50);
    const { data } = await get(`/payments/${id}/refunds`);
    const succeeded = data.filter(({ status }: any) => status === 'succeeded').map((each: any) => each.id);
    expect([data.length, succeeded.toSorted()]).toEqual([50, [...payouts.keys()].sort()]);
    expect([payouts.size, (await get(`/payments/${id}`)).amount_refunded]).toEqual([33, '99.0000']);
    expect(await servers.database.query(WRONG_TOTALS)).toEqual([]);
  } finally {
    bank.close().closeAllConnections();
    await Promise.all([gateway.close(), ...processors.map((processor) => processor.kill())]);
  }
}, 120_000);
