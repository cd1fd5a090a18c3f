// Operations go by their rows, whatever happens to their messages. Each test has a deployment of its own.
import type { TestingModuleBuilder } from '@nestjs/testing';
import {
  type Charge,
  KeptCommits,
  OperationRunner,
  type ProviderAnswer,
  Providers,
  type RefundRecord,
} from '#payments';
import { settle } from '#platform';
import { RedisQueueClient } from '#queue';
import { chargesQueue } from '#topology';
import { useApps } from '../../support/apps.js';
import { backUp } from '../../support/backup.js';
import { gate } from '../../support/gate.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { CarelessBank } from './bank.js';
import { lifeThrough, restoreAsUnsent, WAIT } from './life.js';

const HOUR = 3_600_000;
const BANK = { provider: 'bank', amount: '100' };
const QUEUE = chargesQueue('bank');

const capture = jest.fn<Promise<ProviderAnswer>, [{ id: string }]>();
const bank = Object.assign(new CarelessBank('bank', 2 * HOUR), {
  capture,
  listRefunds: async (charge: Charge): Promise<RefundRecord[]> =>
    bank.payouts
      .filter(({ payment }) => payment === charge.id)
      .map(({ id, cents }) => {
        return {
          kind: 'refund',
          providerId: id,
          refundId: id,
          status: 'succeeded',
          amount: `${cents / 100}`,
          currency: 'USD',
        };
      }),
});
const customize = (builder: TestingModuleBuilder) =>
  builder.overrideProvider(Providers).useValue(new Providers([bank]));
const servers = useServers({ each: true });
const apps = useApps(servers, {
  env: { WEBHOOK_SOURCE_BANK: 'token:the-token-of-the-bank', STATUS_CHECK_DELAY_MS: '60000' },
  gateway: { customize },
  processor: { customize },
});
const { post, get, pay, paid, reaches, refund, refundReaches, entries } = lifeThrough(() => apps.gateway);
const queue = () => apps.gateway.get(RedisQueueClient);

async function pass(ms: number) {
  await settle();
  await queue().inspector.advanceClock(ms);
  await settle();
}

it('finishes a charge and a refund whose messages Redis has lost', async () => {
  bank.answers.set('lost', () => ({ status: 'processing' }));
  const [open, refunded] = [await pay('lost', BANK), await paid('succeeded', BANK)];
  await settle();
  await queue().inspector.pause(QUEUE);
  const { id } = await refundReaches((await refund(refunded, { amount: 2 }, {})).body.id, 'pending');
  await settle();
  bank.answers.set('lost', () => ({ status: 'succeeded' }));
  await servers.redis.command('FLUSHALL');
  await until(async () => (await pass(120_000), (await get(`/payments/${open}`)).status === 'succeeded'));
  await refundReaches(id, 'succeeded');
  expect([bank.callsOf(open), bank.paidOut(refunded)]).toEqual([['charge', 'check'], 200]);
});

it('makes no call for a message that comes twice or late, and no second message for a backlog', async () => {
  await queue().inspector.pause(QUEUE);
  const id = await pay('processing', BANK);
  await pass(HOUR);
  expect((await queue().inspector.stats(QUEUE)).waiting).toBe(1);
  await queue().inspector.resume(QUEUE);
  await settle();
  await queue().enqueueAll(QUEUE, [{ id }, { id, turn: 7 }]);
  await settle();
  expect(bank.callsOf(id)).toEqual(['charge']);
});

it("never charges a restored row again once the provider's key has expired, unless an operator says so", async () => {
  const ids = [await paid('succeeded', BANK)];
  bank.answers.set('forgotten', (call) => ({ status: call === 'charge' ? 'succeeded' : 'never_received' }));
  ids.push(await paid('forgotten', BANK));
  await settle();
  // The operator is quicker than the end of the message that led to the review.
  const retried = gate();
  const runner = apps.processor.get(OperationRunner);
  const run = runner.run.bind(runner);
  const lateEnd = jest.spyOn(runner, 'run').mockImplementation(async (provider, message, delivery) => {
    await run(provider, message, delivery);
    if (message.id === ids[1]) await retried.opened;
  });
  await queue().inspector.pause(QUEUE);
  for (const id of ids) await restoreAsUnsent(servers.database, id, 3);
  await queue().inspector.resume(QUEUE);
  await reaches(ids[0], 'succeeded');
  expect((await reaches(ids[1], 'needs_review')).status_reason).toContain('restore');
  expect(ids.map((id) => bank.callsOf(id))).toEqual(Array(2).fill(['charge', 'check']));

  lateEnd.mockRestore();
  expect((await post(`/admin/payments/${ids[1]}/retry`)).status).toBe(200);
  await reaches(ids[1], 'succeeded').finally(retried.open);
  expect(bank.callsOf(ids[1])).toEqual(['charge', 'check', 'check', 'charge']);
});

it('remembers from one turn to the next that a row may have been restored', async () => {
  const id = await paid('succeeded', BANK);
  await settle();
  const check = jest.spyOn(bank, 'check').mockRejectedValueOnce(new Error('No answer'));
  check.mockResolvedValueOnce({ status: 'never_received' });
  await queue().inspector.pause(QUEUE);
  await restoreAsUnsent(servers.database, id, 3);
  await queue().inspector.resume(QUEUE);
  await pass(HOUR);
  expect([(await get(`/payments/${id}`)).status, check.mock.calls.length]).toEqual(['needs_review', 2]);
  check.mockRestore();
});

it('reads the refunds that MySQL has lost for good before it admits another', async () => {
  const id = await paid('succeeded', BANK);
  await settle();
  const restore = await backUp(servers.database);
  const again = () =>
    refund(id, { amount: 30, reason: 'Too small' }, { ...WAIT, 'idempotency-key': 'first' });
  const lost = (await again()).body;
  await settle();
  await apps.processor.get(KeptCommits).discard();
  await restore();
  await settle();
  expect((await refund(id)).body).toMatchObject({ status: 'succeeded', amount: '70.0000' });
  expect([(await again()).body.id, bank.paidOut(id)]).toEqual([lost.id, 10_000]);
});

it('sends no second capture after a late webhook, and the same one again if an operator says so', async () => {
  const id = await paid('authorized', { ...BANK, capture: 'manual' }, 'authorized');
  capture.mockRejectedValueOnce(new Error('No answer'));
  await post(`/payments/${id}/capture`, {}, { headers: {} });
  await pass(25 * HOUR);
  await reaches(id, 'needs_review');

  const record = {
    kind: 'charge',
    paymentId: id,
    providerId: 'T',
    status: 'authorized',
    amount: '100',
    currency: 'USD',
  };
  await post(
    '/webhooks/bank',
    { records: [record] },
    { headers: { authorization: 'Bearer the-token-of-the-bank' } },
  );
  await until(async () => (await entries(id, 'webhook')).length === 1);
  expect((await post(`/payments/${id}/capture`)).body.status).toBe('needs_review');
  expect((await post(`/payments/${id}/capture`, { amount: 50 })).status).toBe(409);
  await settle();
  expect(capture).toHaveBeenCalledTimes(1);

  capture.mockResolvedValueOnce({ status: 'succeeded' });
  expect((await post(`/admin/payments/${id}/retry`)).status).toBe(200);
  await reaches(id, 'succeeded');
  expect(capture.mock.calls[1][0].id).toBe(capture.mock.calls[0][0].id);
});
