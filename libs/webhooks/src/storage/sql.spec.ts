import type { Database } from '#platform';
import { insertNew, STATEMENT_LENGTH } from './sql.js';

/** Gives the VALUES of each statement, on a database that runs each piece of work this often. */
async function valuesSent(rows: string[], tries = 1) {
  const sent: string[] = [];
  const manager = { query: (sql: string) => sent.push(sql.split(' ')[4]) };
  const run = async (work: (given: object) => unknown) => {
    for (let n = 0; n < tries; n++) await work(manager);
  };
  await insertNew({ run } as unknown as Database, 'things', ['id'], rows);
  return sent;
}

describe('insertNew', () => {
  it('keeps the order of rows, and sorts them once that has deadlocked', async () => {
    expect(await valuesSent(['(2)', '(1)'], 2)).toEqual(['(2),(1)', '(1),(2)']);
  });

  it('gives a long row a statement of its own, and sends none for no rows', async () => {
    const long = 'x'.repeat(STATEMENT_LENGTH + 1);
    expect(await valuesSent(['(1)', long, '(2)', '(3)'])).toEqual(['(1)', long, '(2),(3)']);
    expect(await valuesSent([])).toEqual([]);
  });
});
