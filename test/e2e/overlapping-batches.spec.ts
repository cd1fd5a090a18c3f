// After a lost lease or a client's retry, replicas store the same rows at once and in different company.
// MySQL can deadlock over that, and MariaDB can give two rows one number, in about one round of twenty.
import { createHash } from 'node:crypto';
import { Database, type QueueMessage } from '#platform';
import type { NewPayment } from '../../libs/payments/src/model/new-payment.js';
import { PaymentStore } from '../../libs/payments/src/storage/payment-store.js';
import { WebhookStore } from '../../libs/webhooks/src/inbound/webhook-store.js';
import { skipRepeats } from '../../libs/webhooks/src/storage/sql.js';
import { Random } from '../faults/random.js';
import { bootProcessor, migrateDatabase, type TestProcessor } from '../support/apps.js';
import { WRONG_TOTALS } from '../support/payments.js';
import { useServers } from '../support/use-servers.js';

const [REPLICAS, ROUNDS, ROWS_A_ROUND] = [4, 100, 40];
jest.setTimeout(180_000);

const servers = useServers();
const processors: TestProcessor[] = [];

beforeAll(async () => {
  await migrateDatabase(servers.env);
  for (let i = 0; i < REPLICAS; i++) processors.push(await bootProcessor(servers.env));
});
afterAll(() => Promise.all(processors.map((processor) => processor.close())));

/** In each round every replica stores most of the round's numbers, in order. Resolves to how many differ. */
async function storeOverlapping(store: (processor: TestProcessor, numbers: number[]) => Promise<unknown>) {
  const [random, sent] = [new Random(84), new Set<number>()];
  for (let round = 0; round < ROUNDS; round++) {
    const numbers = Array.from({ length: ROWS_A_ROUND }, (_, place) => round * ROWS_A_ROUND + place);
    const batches = processors.map(() => numbers.filter(() => random.percent(75)));
    for (const number of batches.flat()) sent.add(number);
    await Promise.all(processors.map((processor, index) => store(processor, batches[index])));
  }
  return sent.size;
}

function payment(number: number): NewPayment {
  return {
    id: `pay_${createHash('sha1').update(String(number)).digest('hex')}`,
    ...{ first_name: 'ANN', last_name: 'LEE', payment_mode: 'CASH', payment_ref_no: String(number) },
    ...{ amount: '1.0000', currency: ['USD', 'EUR', undefined][number % 3] },
    ...{ client: 'default', status: 'recorded', payment_date: new Date() },
  };
}

it('stores and counts each payment once', async () => {
  const sent = await storeOverlapping((processor, numbers) =>
    processor.get(PaymentStore).insert(numbers.map(payment)),
  );
  expect(await servers.database.count('payments')).toBe(sent);
  expect(await servers.database.query(WRONG_TOTALS)).toEqual([]);
});

it('stores each webhook once', async () => {
  const webhook = (number: number) =>
    ({ id: String(number), body: Buffer.from('{}'), enqueuedAt: Date.now() }) as QueueMessage;
  const sent = await storeOverlapping((processor, numbers) =>
    processor.get(WebhookStore).store(numbers.map(webhook)),
  );
  expect(await servers.database.count('webhook_events')).toBe(sent);
});

it('never takes a clash of row numbers for a repeat', async () => {
  await servers.database.query('CREATE TABLE things (seq INT PRIMARY KEY, id INT NOT NULL UNIQUE)');
  const insert = (...rows: string[]) =>
    processors[0].get(Database).query(`INSERT INTO things VALUES ${rows.join()} ${skipRepeats(['id'])}`);
  await insert('(1, 10)', '(2, 10)');
  await expect(insert('(3, 30)', '(1, 20)')).rejects.toThrow(/cannot be null/);
  expect(await servers.database.query('SELECT * FROM things')).toEqual([{ seq: 1, id: 10 }]);
});
