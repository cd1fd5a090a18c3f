// Charges, captures, cancellations and refunds that time out, while processors are killed and frozen.
// Money is counted at the simulator. SIZE and SEED change the run.
import { runChargeStorm } from '../support/charge-storm.js';
import { openDatabase } from '../support/database.js';
import type { Bench } from './harness.js';

const inWords = (name: string) => `Storm: ${name.replace(/[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`)}`;

export default async function (bench: Bench) {
  const env = { REDIS_URL: (await bench.redis()).url, DATABASE_URL: (await bench.mysql()).url };
  const [size, seed] = [Number(process.env.SIZE ?? 10_000), Number(process.env.SEED ?? 1)];
  const onWave = (sent: number) =>
    sent % 2000 === 0 && console.log(`  ${sent} of ${size} sent, seed ${seed}`);
  const { counts, wrongs } = await runChargeStorm(
    { env, database: openDatabase(env.DATABASE_URL) },
    { size, seed, onWave },
  );

  for (const [name, value] of Object.entries(counts)) bench.report({ name: inWords(name), unit: '', value });
  for (const [name, value] of Object.entries(wrongs)) {
    bench.report({ name: inWords(name), unit: '', value, target: '0', met: value === 0 });
  }
  if (Object.values(wrongs).some(Boolean)) throw new Error(JSON.stringify(wrongs));
}
