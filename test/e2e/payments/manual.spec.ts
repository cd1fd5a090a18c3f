import { execFile } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { promisify } from 'node:util';
import { RedisQueueClient } from '#queue';
import { PAYMENTS_QUEUE } from '#topology';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import { useApps } from '../../support/apps.js';
import { untilStatus } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

let simulator: Simulator;
beforeAll(async () => {
  simulator = await startSimulator();
});

const servers = useServers({ each: true });
const apps = useApps(servers, {
  gateway: { keyless: true },
  env: () => ({ ...simulator.env, PROVIDER_TIMEOUT_MS: '1500', STATUS_CHECK_DELAY_MS: '50' }),
});
afterAll(() => simulator.close());

/** Runs each shell example that calls the API or Redis, and gives what it printed. */
async function runExamples(page: string) {
  const outputs: string[] = [];
  for (const [, example] of readFileSync(page, 'utf8').matchAll(/```sh\n((?:curl|redis-cli) [^]*?)```/g)) {
    const script = example
      .replaceAll('localhost:8080', apps.gateway.url)
      .replaceAll('curl', 'curl --fail-with-body');
    const env = { ...process.env, REDIS_URL: servers.redis.url.replace('//:', '//default:') };
    outputs.push((await promisify(execFile)('sh', ['-ec', script], { env })).stdout);
    await apps.gateway.get(RedisQueueClient).inspector.untilIdle(PAYMENTS_QUEUE);
  }
  return outputs;
}

it('runs the examples of payments.md', async () => {
  const [single, awaited, batch, events, redacted, pushed] = await runExamples('docs/payments.md');
  const manual = readFileSync('docs/payments.md', 'utf8');
  const shown = [...manual.matchAll(/```json\n([^]*?)```/g)].map(([, text]) => JSON.parse(text));
  expect(JSON.parse(single)).toEqual(shown[0]);
  expect(JSON.parse(batch).payments).toHaveLength(2);
  expect(JSON.parse(awaited)).toMatchObject(shown[1]);
  expect(JSON.parse(events).data).toHaveLength(3);
  expect(JSON.parse(redacted).id).toBe(shown[0].id);
  expect(pushed).toBe('1\n');
  await until(async () => (await servers.database.count('payments')) === 4);
});

it('runs the example of providers.md', async () => {
  const [{ id }] = (await runExamples('docs/providers.md')).map((output) => JSON.parse(output));
  await untilStatus(apps.gateway, id, 'succeeded');
  expect(readFileSync('docs/providers.md', 'utf8')).toContain(`Payment ${id} is succeeded`);
});

it('runs the examples of the README', async () => {
  const [cash, card] = await runExamples('README.md');
  expect(cash).toMatch(/^HTTP\/1.1 202/);
  const { id } = JSON.parse(card);
  await untilStatus(apps.gateway, id, 'succeeded');
  expect(readFileSync('README.md', 'utf8')).toContain(`Payment ${id} is succeeded`);
});
