import { fillYear } from '../../bench/year-of-payments.js';
import { useApps } from '../../support/apps.js';
import { useServers } from '../../support/use-servers.js';

// The counters are the whole server's.
const servers = useServers({ ownMysql: true });
const apps = useApps(servers, { processor: false });
let cursor: string;

beforeAll(async () => {
  await fillYear(servers.database, 30_000);
  await servers.database.query('ANALYZE TABLE payments');
  const [middle] = await servers.database.query('SELECT id FROM payments WHERE payment_id = 15000');
  cursor = `pay_${middle.id.toString('hex')}`;
}, 180_000);

async function rowsRead() {
  const counters = await servers.database.query(
    `SHOW GLOBAL STATUS WHERE Variable_name IN ('Handler_read_next', 'Handler_read_prev', 'Handler_icp_attempts')`,
  );
  return counters.reduce((sum, { Value }) => sum + Number(Value), 0);
}

it.each([
  ['/payments?limit=50', 50],
  ['/payments?cursor=@', 50],
  ['/payments?to=2026-01-01&cursor=@', 50],
  ['/payments?payment_mode=cash&cursor=@', 50],
  ['/payments?payment_ref_no=-&cursor=@', 50],
  ['/payments?payment_ref_no=-&from=2026-01-01&to=2026-01-01', 50],
  ['/payments?payment_ref_no=-&payment_mode=CHEQUE', 0],
  ['/payments?payment_ref_no=-&status=succeeded', 0],
  ['/payments?payment_mode=CASH&status=succeeded', 0],
  ['/admin/payments/search?q=-', 50],
  ['/admin/payments/search?q=key-7', 1],
  ['/admin/payments/search?q=pi_70', 1],
])('answers %s from a few hundred of 30,000 rows', async (path, found) => {
  const before = await rowsRead();
  expect((await apps.gateway.request('GET', path.replace('@', cursor))).body.data).toHaveLength(found);
  expect((await rowsRead()) - before).toBeLessThan(1000);
});
