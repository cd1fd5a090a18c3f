// node dist/test/bench/charge-storm.js [size] [seed]
import { runChargeStorm } from '../support/charge-storm.js';
import { openDatabase } from '../support/database.js';
import { startTestMysql, startTestRedis } from '../support/servers.js';

const [size = 10_000, seed = 1] = process.argv.slice(2).map(Number);
if (!(size >= 2 && Number.isInteger(size) && Number.isInteger(seed))) {
  throw new Error('Usage: charge-storm.js [size, at least 2] [seed]');
}

const [redis, mysql] = await Promise.all([startTestRedis(), startTestMysql()]);
try {
  const servers = {
    env: { REDIS_URL: redis.url, DATABASE_URL: mysql.url },
    database: openDatabase(mysql.url),
  };
  const report = await runChargeStorm(servers, {
    size,
    seed,
    onWave: (sent) => console.log(`${sent} of ${size} sent`),
  });
  console.table(report);
  const { payments, chargedTwice, disagreeing, deadLetters, wrongTotals } = report;
  if (payments !== size || chargedTwice || disagreeing || deadLetters || wrongTotals) process.exitCode = 1;
} finally {
  await Promise.all([redis.stop(), mysql.stop()]);
}
