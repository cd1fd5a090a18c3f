import { runChargeStorm } from '../../support/charge-storm.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers();

it('moves money at most once through timeouts, kills and freezes, and agrees with the provider', async () => {
  const { counts, wrongs } = await runChargeStorm(servers, { size: 300, seed: 1 });
  expect(Object.entries(wrongs).filter(([, count]) => count !== 0)).toEqual([]);
  expect(Object.entries(counts).filter(([, count]) => count === 0)).toEqual([]);
}, 240_000);
