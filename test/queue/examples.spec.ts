import { RedisQueueClient } from '#queue';
import { PaybeltProcess, spawnNode } from '../support/paybelt-process.js';
import { until } from '../support/until.js';
import { useRedis } from '../support/use-servers.js';
import { resolve } from 'node:path';

const servers = useRedis();
const running: PaybeltProcess[] = [];
afterEach(() => Promise.all(running.splice(0).map((example) => example.kill())));

function run(example: string, ...args: string[]) {
  running.push(
    spawnNode(`dist/libs/queue/examples/${example}.js`, args, { REDIS_URL: servers.redis.url, PORT: '0' }),
  );
  return running.at(-1)!;
}

it('prints ten greetings in order, and ends', async () => {
  const example = run('greetings');
  expect((await example.exited).code).toBe(0);
  expect(example.output).toBe(Array.from({ length: 10 }, (_, n) => `Hello, world ${n + 1}\n`).join(''));
});

it('has four consumers judge a prime', async () => {
  const api = run('is-prime/api');
  const consumers = ['every-divisor', 'square-root', 'miller-rabin'].map((method) =>
    run('is-prime/consumer', method),
  );
  const python = new PaybeltProcess('python3', [resolve('libs/queue/examples/is-prime/worker.py')], {
    REDIS_URL: servers.redis.url,
  });
  running.push(python);
  const [, url] = await api.untilOutput(/Listening on (\S+)/);
  await Promise.all(consumers.map((consumer) => consumer.untilOutput(/Waiting/)));
  const ask = (x: unknown) =>
    fetch(`${url}/isprime`, {
      method: 'PUT',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ x }),
    });

  expect((await (await ask(7)).json()).queues).toHaveLength(4);
  expect([(await ask(49)).status, (await ask('seven')).status]).toEqual([202, 400]);
  for (const consumer of [...consumers, python]) {
    await consumer.untilOutput(/: 7 is prime \([\d.]+ ms\)\n\S+: 49 is not prime \([\d.]+ ms\)/);
  }
});

it('checks a status again after 5 s until the API answers', async () => {
  const example = run('status-check');
  const client = new RedisQueueClient({ url: servers.redis.url });
  for (const ask of [1, 2]) {
    await example.untilOutput(new RegExp(`Ask ${ask}`));
    await until(async () => (await client.inspector.stats('status-checks')).delayed === 1);
    await client.inspector.advanceClock(5001);
  }
  await client.close();
  expect((await example.exited).code).toBe(0);
  expect(example.output).toMatch(/^Ask 1: no answer.*\nAsk 2: no answer.*\nAsk 3: shipped\n$/);
});
