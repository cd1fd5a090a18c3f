import { runChargeStorm } from '../../support/charge-storm.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers();

it('charges at most once through timeouts, kills and freezes, and agrees with the provider', async () => {
  const report = await runChargeStorm(servers, { size: 300, seed: 1 });
  expect(report).toMatchObject({
    payments: 300,
    chargedTwice: 0,
    disagreeing: 0,
    deadLetters: 0,
    wrongTotals: 0,
  });
  for (const count of [report.kills, report.freezes, report.timeouts, report.charges])
    expect(count).toBeGreaterThan(0);
}, 120_000);
