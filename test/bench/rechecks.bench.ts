// 100,000 payments are pending at once. Is each checked on time, and does the processor's memory stay flat?
import { JITTER } from '../../libs/payments/src/operations/runner/operation-run.js';
import { peakMemoryMb } from '../support/processes.js';
import { until } from '../support/until.js';
import { sendCharges, startChargingStack } from './charge-load.js';
import type { Bench } from './harness.js';

const PENDING = 100_000;
const BATCH = 100;
const PER_SECOND = 4000;
/** Long enough for all to be waiting before the first is due. */
const DELAY_MS = (PENDING / PER_SECOND) * 1000 + 1000;

export default async function (bench: Bench) {
  const servers = { redis: await bench.redis(), mysql: await bench.mysql() };
  const { url, database, processor } = await startChargingStack(bench, servers, {
    STATUS_CHECK_DELAY_MS: String(DELAY_MS),
  });
  const send = (payments: number) =>
    sendCharges(url, 'processing', {
      connections: 4,
      seconds: 60,
      batch: BATCH,
      rate: PER_SECOND / BATCH,
      limit: payments / BATCH,
    });

  await send(PENDING / 5);
  const memoryAtAFifth = peakMemoryMb(processor.pid);
  await send(PENDING - PENDING / 5);
  // A payment's timeline: the charge's start, its answer, the provider's id, and then the check.
  const isChecked = (rows: string) => database.count('payment_events', `revision = 4 AND ${rows}`);
  await until(() => isChecked(`payment_id = ${PENDING}`), { timeout: 120_000, interval: 500 });
  await until(async () => (await isChecked('TRUE')) === PENDING, { interval: 500 });

  const rows = await database.query(
    `SELECT TIMESTAMPDIFF(MICROSECOND, answer.happened_at, checked.happened_at) / 1000 - ${DELAY_MS} AS late
     FROM payment_events AS answer JOIN payment_events AS checked USING (payment_id)
     WHERE answer.revision = 2 AND checked.revision = 4 ORDER BY late`,
  );
  if (Number(rows[0].late) < 0) throw new Error('A check came early.');
  // Each delay is lengthened at random, so a check is late only past the longest that it may have drawn.
  const lateness = Number(rows.at(-1)!.late) - JITTER * DELAY_MS;
  bench.report({
    name: 'The latest of 100,000 re-checks, past its jitter',
    unit: 'ms',
    value: lateness,
    target: 'under 1,000',
    met: lateness < 1000,
  });
  bench.report({ name: 'Peak memory of the processor at 20,000 pending', unit: 'MB', value: memoryAtAFifth });
  const value = peakMemoryMb(processor.pid);
  bench.report({
    name: 'The same after 100,000 were re-checked',
    unit: 'MB',
    value,
    target: 'under 200',
    met: value < 200,
  });
}
