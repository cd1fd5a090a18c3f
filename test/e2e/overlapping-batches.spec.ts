// After a lost lease or a client's retry, replicas store the same rows at once and in different company.
// MySQL deadlocks over that where MariaDB does not, so this matters most with SERVER_BINARIES set.
import { createHash } from 'node:crypto';
import type { QueueMessage } from '#platform';
import type { NewPayment } from '../../libs/payments/src/storage/insert-statements.js';
import { PaymentStore } from '../../libs/payments/src/storage/payment-store.js';
import { WebhookStore } from '../../libs/webhooks/src/inbound/webhook-store.js';
import { Random } from '../faults/random.js';
import { bootProcessor, migrateDatabase, type TestProcessor } from '../support/apps.js';
import { useServers } from '../support/use-servers.js';

const [REPLICAS, ROUNDS, ROWS_A_ROUND] = [4, 10, 40];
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
    ...{ amount: '1.0000', currency: ['USD', 'EUR', null][number % 3] },
    ...{ metadata: null, provider: null, payment_method: null },
    acceptedAt: Date.now(),
  };
}

it('stores and counts each payment once', async () => {
  const sent = await storeOverlapping((processor, numbers) =>
    processor.get(PaymentStore).insert(numbers.map(payment)),
  );
  const [{ counted }] = await servers.database.query('SELECT SUM(payments) AS counted FROM payment_totals');
  expect([await servers.database.count('payments'), Number(counted)]).toEqual([sent, sent]);
});

it('stores each webhook once', async () => {
  const webhook = (number: number) =>
    ({ id: String(number), body: Buffer.from('{}'), enqueuedAt: Date.now() }) as QueueMessage;
  const sent = await storeOverlapping((processor, numbers) =>
    processor.get(WebhookStore).store(numbers.map(webhook)),
  );
  expect(await servers.database.count('webhook_events')).toBe(sent);
});
