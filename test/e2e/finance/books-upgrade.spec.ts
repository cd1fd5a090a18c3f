import { readFileSync } from 'node:fs';
import { bootGateway, migrateDatabase } from '../../support/apps.js';
import { WRONG_MOVEMENT_SUMS } from '../../support/books.js';
import { WRONG_TOTALS } from '../../support/payments.js';
import { useServers } from '../../support/use-servers.js';
import { loadSnapshot } from '../../upgrade/snapshot.js';

const servers = useServers();

it('gives the payments of release 0.2 their movements, disputes and captured amounts', async () => {
  const { database } = servers;
  await loadSnapshot(
    JSON.parse(readFileSync('test/upgrade/format-2.json', 'utf8')).snapshot,
    database,
    servers.redis.url,
  );
  // The snapshot has no canceled cheque, and no refund that failed after it had succeeded.
  const [{ id: refund }] = await database.query(
    `SELECT id FROM payment_operations WHERE payment_id = 20 AND kind = 'refund'`,
  );
  await database.query(`UPDATE payments SET status = 'canceled' WHERE payment_id = 11`);
  await database.query(`UPDATE payment_operations SET status = 'failed' WHERE id = ?`, [refund]);
  const entries = [
    [11, { type: 'status', from: 'recorded', status: 'canceled', by: 'client' }],
    [20, { type: 'operation', kind: 'refund', id: refund, status: 'succeeded' }],
    [20, { type: 'operation', kind: 'refund', id: refund, status: 'failed' }],
  ];
  await database.query('INSERT INTO payment_events VALUES ?', [
    entries.map(([row, entry], index) => [
      row,
      90 + index,
      `2040-01-0${index + 1} 10:00:00.9`,
      JSON.stringify(entry),
    ]),
  ]);
  await migrateDatabase(servers.env);

  const gateway = await bootGateway(servers.env);
  const get = async (path: string) => (await gateway.request('GET', `/admin/${path}`)).body.data;
  try {
    const sums = await get('movements/sums?group_by=kind');
    expect(sums.map(({ currency, kind, count, amount }: any) => [currency, kind, count, amount])).toEqual([
      [null, 'payment', 5, '1470.7678'],
      [null, 'payment_reversal', 1, '-1.0000'],
      ['USD', 'dispute', 1, '-78.4000'],
      ['USD', 'payment', 5, '363.6000'],
      ['USD', 'refund', 2, '-30.0000'],
      ['USD', 'refund_reversal', 1, '20.0000'],
    ]);
    expect(
      (await get('movements?from=2040-01-01')).map(({ kind, booked_at }: any) => [kind, booked_at]),
    ).toEqual([
      ['refund_reversal', '2040-01-03T10:00:00.000Z'],
      ['refund', '2040-01-02T10:00:00.000Z'],
      ['payment_reversal', '2040-01-01T10:00:00.000Z'],
    ]);
    expect(await get('disputes')).toMatchObject([
      { id: expect.stringMatching(/^dp_/), status: 'needs_response', amount: '78.4000', currency: 'USD' },
    ]);
    expect(await database.query('SELECT * FROM payment_search_captures')).toEqual([
      { amount: '50.0000', payment_id: '18' },
    ]);
    expect([await database.query(WRONG_MOVEMENT_SUMS), await database.query(WRONG_TOTALS)]).toEqual([[], []]);
  } finally {
    await gateway.close();
  }
});
