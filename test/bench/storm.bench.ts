// 10,000 charges, 30% of which time out, while processors are killed and frozen. Money is counted at the simulator.
import { runChargeStorm } from '../support/charge-storm.js';
import { openDatabase } from '../support/database.js';
import type { Bench } from './harness.js';

const SIZE = 10_000;

export default async function (bench: Bench) {
  const env = { REDIS_URL: (await bench.redis()).url, DATABASE_URL: (await bench.mysql()).url };
  const seed = Number(process.env.SEED ?? 1);
  const onWave = (sent: number) =>
    sent % 2000 === 0 && console.log(`  ${sent} of ${SIZE} sent, seed ${seed}`);
  const storm = await runChargeStorm(
    { env, database: openDatabase(env.DATABASE_URL) },
    { size: SIZE, seed, onWave },
  );

  const counts = {
    'Storm: stored': storm.payments,
    'Storm: with a timeout': storm.timeouts,
    'Storm: charged at the simulator': storm.charges,
  };
  const wrongs = {
    'Storm: lost or doubled': Math.abs(storm.payments - SIZE),
    'Storm: charged twice': storm.chargedTwice,
    "Storm: status unlike the simulator's": storm.disagreeing,
    'Storm: dead letters': storm.deadLetters,
  };
  bench.report({ name: 'Storm: processors killed', unit: 'times', value: storm.kills });
  bench.report({ name: 'Storm: processors frozen past their lease', unit: 'times', value: storm.freezes });
  for (const [name, value] of Object.entries(counts)) bench.report({ name, unit: 'payments', value });
  for (const [name, value] of Object.entries(wrongs)) {
    bench.report({ name, unit: 'payments', value, target: '0', met: value === 0 });
  }
  if (storm.wrongTotals || Object.values(wrongs).some(Boolean)) throw new Error(JSON.stringify(storm));
}
