// MySQL fails over to a server that was behind, while the processors go on running.
import { randomUUID } from 'node:crypto';
import type { TestingModuleBuilder } from '@nestjs/testing';
import { Providers, SuspectPeriods } from '#payments';
import { settle } from '#platform';
import { RedisQueueClient } from '#queue';
import { chargesQueue, PAYMENTS_QUEUE, providerEventsQueue } from '#topology';
import { useApps } from '../../support/apps.js';
import { gate } from '../../support/gate.js';
import {
  aCharge,
  aPayment,
  acceptPayment,
  postPayment,
  untilStatus,
  whereId,
} from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { CarelessBank } from './bank.js';

const bank = new CarelessBank('bank', 3_600_000);
const customize = (builder: TestingModuleBuilder) =>
  builder.overrideProvider(Providers).useValue(new Providers([bank]));
const servers = useServers({ each: true });
const apps = useApps(servers, {
  env: { WEBHOOK_SOURCE_BANK: 'token:the-token-of-the-bank' },
  gateway: { customize },
  processor: { customize },
});
const inspector = () => apps.gateway.get(RedisQueueClient).inspector;
const QUEUE = chargesQueue('bank');

/** Resolves to the number that the row had. */
async function loseRow(id: string): Promise<string> {
  const { query } = servers.database;
  const [{ payment_id }] = await query(`SELECT payment_id FROM payments WHERE ${whereId(id)}`);
  for (const table of ['payments', 'payment_events', 'payment_operations', 'event_log'])
    await query(`DELETE FROM ${table} WHERE payment_id = ${payment_id}`);
  await query('ALTER TABLE payments AUTO_INCREMENT = 1');
  return payment_id;
}

/** Lets the queue's messages use up their waits. The clock moves once for each wait, however slowly they are run. */
const untilEnded = () =>
  until(async () => {
    await inspector().advanceClock(3_600_000);
    await inspector().untilIdle(QUEUE);
    const { waiting, active, delayed } = await inspector().stats(QUEUE);
    return waiting + active + delayed === 0;
  });

it.each([true, false])(
  'writes a late answer nowhere once its row is lost (its number is used again: %s)',
  async (isReused) => {
    const answer = gate();
    bank.answers.set('late', () => answer.opened.then(() => ({ status: 'succeeded' })));
    const id = await acceptPayment(apps.gateway, aCharge('late', { provider: 'bank' }));
    await until(() => bank.callsOf(id).length > 0);
    const row = await loseRow(id);
    if (isReused) {
      const other = await untilStatus(
        apps.gateway,
        await acceptPayment(apps.gateway, aPayment()),
        'recorded',
      );
      expect(String(other.payment_id)).toBe(row);
    }
    answer.open();
    await untilEnded();
    expect(await servers.database.count('payments', `payment_id = ${row} AND status <> 'recorded'`)).toBe(0);
    expect(await servers.database.count('payment_events', `payment_id = ${row}`)).toBe(0);
  },
);

it('follows a lost charge again when it is resent, however late', async () => {
  // Once an earlier loss is noticed, the bank is asked before the charge is sent.
  let isCharged = false;
  bank.answers.set('open', (call) => {
    isCharged ||= call === 'charge';
    return { status: isCharged ? 'processing' : 'never_received' };
  });
  const [charge, key] = [aCharge('open', { provider: 'bank' }), randomUUID()];
  const send = () => postPayment(apps.gateway, charge, key);
  const { id } = (await send()).body;
  await until(() => isCharged);
  await inspector().untilIdle([PAYMENTS_QUEUE, QUEUE]);
  await loseRow(id);
  await untilEnded();

  bank.answers.set('open', () => ({ status: 'succeeded' }));
  await send();
  await untilStatus(apps.gateway, id, 'succeeded');
  expect(bank.callsOf(id).filter((call) => call === 'charge')).toHaveLength(1);
});

it('holds a refund that was made at the provider until its lost payment is back', async () => {
  // An empty Redis counts as a loss only once the processor has seen the two stores in step.
  await settle();
  await servers.redis.command('FLUSHALL');
  await until(() => apps.processor.get(SuspectPeriods).isOpen('bank'));
  await settle();
  const record = {
    kind: 'refund',
    providerId: 'R-1',
    chargeProviderId: 'T-1',
    status: 'succeeded',
    amount: '1.00',
    currency: 'USD',
  };
  const headers = { authorization: 'Bearer the-token-of-the-bank' };
  await apps.gateway.request('POST', '/webhooks/bank', { body: { records: [record] }, headers });
  await until(async () => (await inspector().stats(providerEventsQueue('bank'))).delayed === 1);

  bank.answers.set('known', () => ({ status: 'succeeded', providerId: 'T-1' }));
  const id = await acceptPayment(apps.gateway, aCharge('known', { provider: 'bank', currency: 'USD' }));
  await until(() => servers.database.count('payments', `${whereId(id)} AND amount_refunded = 1`));
});
