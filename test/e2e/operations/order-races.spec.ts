import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import { bootGateway, migrateDatabase } from '../../support/apps.js';
import { startProcessor } from '../../support/paybelt-process.js';
import { acceptPayment, aCharge, WRONG_TOTALS } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { lifeThrough } from './life.js';

const ORDERS = 24;
const HOSTED = { payment_method: null, checkout: 'hosted', return_url: 'https://shop.example/back' };

const servers = useServers();
let simulator: Simulator;
beforeAll(async () => void (simulator = await startSimulator()));
afterAll(() => simulator.close());

it('takes money once for each order, while cards race an open checkout and processors are killed', async () => {
  const env = { ...servers.env, ...simulator.env, STATUS_CHECK_DELAY_MS: '100' };
  await migrateDatabase(env);
  const gateway = await bootGateway(env);
  const processors = await Promise.all([1, 2, 3].map(() => startProcessor(env)));
  const { pay, reaches } = lifeThrough(() => gateway);
  const { database } = servers;
  try {
    const orders = Array.from({ length: ORDERS }, (_, n) => ({ order_ref: `order-${n}` }));
    const pages = await Promise.all(
      orders.map(async (order) => reaches(await pay('', { ...HOSTED, ...order }), 'requires_action')),
    );
    const racing = orders.map(async (order, n) => {
      const cards = [1, 2, 3].map(() => acceptPayment(gateway, aCharge('pm_card_visa', order)));
      // Every other payer pays on the page that was left open, at the same moment.
      if (n % 2 === 0) await fetch(`${pages[n].next_action.redirect_url}?pay`, { redirect: 'manual' });
      return [pages[n].id as string, ...(await Promise.all(cards))];
    });
    await until(() => database.count('payment_operations', `kind = 'cancel'`));
    await processors[0].kill();
    await until(async () => (await database.count('order_attempts')) > ORDERS, { timeout: 30_000 });
    await processors[1].kill();

    const attempts = await Promise.all(racing);
    const ended = `status IN ('succeeded', 'canceled', 'rejected')`;
    await until(async () => (await database.count('payments', ended)) === 4 * ORDERS, { timeout: 60_000 });
    const charges = attempts.map((ids) => ids.reduce((sum, id) => sum + simulator.chargesOf(id), 0));
    expect(charges).toEqual(Array(ORDERS).fill(1));
    expect(await database.count('payments', `status = 'succeeded'`)).toBe(ORDERS);
    expect(await database.query(WRONG_TOTALS)).toEqual([]);
  } finally {
    await Promise.all([gateway.close(), ...processors.map((processor) => processor.kill())]);
  }
}, 120_000);
