import { readFileSync } from 'node:fs';
import { lastValueFrom } from 'rxjs';
import { QueueRecord } from '#queue';
import { makeCertificate } from '../support/certificates.js';
import { spawnNode } from '../support/paybelt-process.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { until } from '../support/until.js';
import { freshName, TOPOLOGY, useQueues } from './support/use-queues.js';

const folder = makeTempFolder('tls');
afterAll(() => removeFolder(folder));

const [, documentedRules] = /^ACL SETUSER app on >\S+ (.*)$/m.exec(
  readFileSync('libs/queue/docs/redis.md', 'utf8'),
)!;
const queues = useQueues(TOPOLOGY, {
  tls: makeCertificate(folder, 'IP:127.0.0.1'),
  config: [`user app on >p@ss/word ${documentedRules}`],
});
const userUrl = () => queues.topology.url.replace(/\/\/[^@]*@/, `//app:${encodeURIComponent('p@ss/word')}@`);

it('works over TLS as the documented ACL user', async () => {
  const [queue, exchange, url] = [freshName(), freshName(), userUrl()];
  expect(url).toMatch(/^rediss/);
  const client = queues.connect({ url });
  const received = await queues.collect(queue, { exchange, rateLimit: { max: 100, per: 10 } }, { url });
  await queues.listen('failing', () => Promise.reject(new Error('no')), { exchange, attempts: 1 }, { url });
  await queues.collect('own', { exchange, private: true }, { url });
  await client.enqueue(queue, new QueueRecord(1, { id: 'a', orderKey: 'k', delay: 1 }));
  await client.broadcast(exchange, '', 2);
  await client.schedule(queue, 'beat', { every: 20 }, 3);
  await until(() => new Set(received).size === 3);
  await client.unschedule(queue, 'beat');
  await client.inspector.untilIdle([queue, 'failing']);
  expect(await client.inspector.replay('failing', { all: true })).toBe(1);
  await expect(lastValueFrom(client.send(queue, 4))).rejects.toMatchObject({ status: 'error' });
  await client.unbind(exchange, 'failing', { purge: true });
  for (const server of queues.topology.servers) expect(await server.command('ACL', 'LOG')).toBe('');
});

it("renews a blocked job's lease over TLS as that user", async () => {
  const [queue, url] = [freshName(), userUrl()];
  await queues.client.enqueue(queue, { name: 'heavy', act: 'block' });
  const plan = { queues: queue, listener: { timeout: 600_000 }, server: { url, lease: 300 } };
  const blocked = spawnNode('dist/test/queue/support/replica.js', [JSON.stringify(plan)]);
  try {
    await blocked.untilOutput(/start heavy/);
    await queues.untilLeaseIsRenewed(queue);
  } finally {
    await blocked.kill();
  }
});

it('does not trust a certificate that the URL gives no authority for', async () => {
  const url = userUrl().replace(/ca=[^&]*&?/, '');
  await expect(queues.connect({ url }).connect()).rejects.toThrow(/certificate/);
});
