// The packed transport in new Nest 11 and Nest 12 projects, installed and used as its README says.
import { mkdirSync, readdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { RedisQueueClient } from '#queue';
import { example } from '../support/examples.js';
import { PaybeltProcess, spawnNode } from '../support/paybelt-process.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { until } from '../support/until.js';
import { useRedis } from '../support/use-servers.js';
import { brokenLinks } from './links.js';
import { JEST_VERSIONS, nestProjectFiles } from './queue-package-project.js';
import { copySource, INSTALL_TIMEOUT_MS, shell } from './shell.js';

const README = 'libs/queue/README.md';
// The examples share the names of queues, and move the clock.
const servers = useRedis({}, true);
const folder = makeTempFolder('queue-package');
const projectOf = (version: number) => join(folder, `nest-${version}`);
const run = (line: string, version = 12) =>
  shell(line, projectOf(version), { REDIS_URL: servers.redis.url, NODE_ENV: 'test' });
afterAll(() => removeFolder(folder));

/** Packing builds in place, so it happens in a copy, which borrows the packages that are installed here. */
async function pack() {
  const clone = join(folder, 'clone');
  copySource(process.cwd(), clone);
  const packages = dirname(dirname(require.resolve('typescript/package.json')));
  mkdirSync(join(clone, 'node_modules'));
  for (const name of readdirSync(packages).filter((each) => each !== '.package-lock.json')) {
    symlinkSync(join(packages, name), join(clone, 'node_modules', name));
  }
  writeFileSync(join(clone, 'node_modules/.package-lock.json'), '{}');
  await shell(example(README, 'npm pack').replace('~/my-app', `'${projectOf(12)}'`), clone);
  await shell(`cp *.tgz '${projectOf(11)}'`, projectOf(12));
}

beforeAll(async () => {
  for (const version of [11, 12]) {
    mkdirSync(projectOf(version));
    for (const [name, text] of Object.entries(nestProjectFiles(version)))
      writeFileSync(join(projectOf(version), name), text);
  }
  await pack();
  const install = example(README, 'npm install');
  await Promise.all([
    shell(`${install.replace('microservices@12', 'microservices@11')}npx tsc`, projectOf(11)),
    shell(`${install}npx tsc\n${example('libs/queue/examples/README.md', 'cp -r')}`, projectOf(12)),
  ]);
}, INSTALL_TIMEOUT_MS);

describe.each([11, 12])('on Nest %i', (version) => {
  it.each(['main.mjs', 'main.cjs'])("runs its README's first example as %s", async (file) => {
    expect(await run(`node dist/${file}`, version)).toMatch(
      /Sending to now@example.com\n.*Sending to later@example.com\n/s,
    );
  });

  it("is tested through Nest's testing module, as the manual shows", async () => {
    expect(await run('node --test-reporter=tap dist/receipts.test.mjs', version)).toMatch(
      /# pass 1\n# fail 0/,
    );
  });
});

it.each(JEST_VERSIONS)(
  'runs under the stock ts-jest set-up of Nest %i, with fake timers',
  async (version) => {
    const jest = `${process.execPath} ${version === 11 ? '' : '--experimental-vm-modules '}node_modules/jest/bin/jest.js --json`;
    expect(JSON.parse(await run(jest, version))).toMatchObject({ success: true, numPassedTests: 1 });
  },
);

it('is one copy for import and require, with its optional parts', async () => {
  const names = ['', '/bull-board', '/opentelemetry', '/typeorm'].map((path) => `@paybelt/queue${path}`);
  const script = `for (const name of ${JSON.stringify(names)})
    import(name).then((loaded) => console.log(Object.keys(loaded).every((key) => loaded[key] === require(name)[key])))`;
  expect(await run(`node -e '${script}'`)).toBe('true\n'.repeat(names.length));
});

it('has no link that leads out of the tarball or to a missing heading', () => {
  expect(brokenLinks(join(projectOf(12), 'node_modules/@paybelt/queue'))).toEqual([]);
});

describe('the shipped examples', () => {
  const running: PaybeltProcess[] = [];
  afterEach(() => Promise.all(running.splice(0).map((each) => each.kill())));

  function start(file: string, ...args: string[]) {
    const [examples, env] = [
      join(projectOf(12), 'queue-examples'),
      { REDIS_URL: servers.redis.url, PORT: '0' },
    ];
    running.push(
      file.endsWith('.py')
        ? new PaybeltProcess('python3', [join(examples, file), ...args], env)
        : spawnNode(join(examples, 'dist', file), args, env),
    );
    return running.at(-1)!;
  }

  async function afterDelay(queue: string, milliseconds: number) {
    const client = new RedisQueueClient({ url: servers.redis.url });
    await until(async () => {
      const { waiting, active, delayed } = await client.inspector.stats(queue);
      return waiting + active === 0 && delayed === 1;
    });
    await client.inspector.advanceClock(milliseconds + 1);
    await client.close();
  }

  it('print ten greetings in order, and end', async () => {
    const greetings = start('greetings.js');
    expect((await greetings.exited).code).toBe(0);
    expect(greetings.output).toBe(Array.from({ length: 10 }, (_, n) => `Hello, world ${n + 1}\n`).join(''));
  });

  it('count primes on a pool of threads, and end', async () => {
    const threads = start('threads.js');
    expect((await threads.exited).code).toBe(0);
    expect(threads.output).toBe('78498 primes below 1000000\n148933 primes below 2000000\n');
  });

  it('take a reminder with an id and a delay from Python, once', async () => {
    for (const _ of [1, 2]) expect((await start('reminders.py', '1001', '3600').exited).code).toBe(0);
    const listener = start('reminders.js');
    await listener.untilOutput(/Waiting/);
    await afterDelay('reminders', 3_600_000);
    await listener.untilOutput(/unpaid/);
    expect(listener.output).toBe('Waiting for reminders\nOrder 1001 is still unpaid (reminder-1001)\n');
  });

  it('have four consumers judge a prime', async () => {
    const api = start('is-prime/api.js');
    const consumers = ['every-divisor', 'square-root', 'miller-rabin'].map((method) =>
      start('is-prime/consumer.js', method),
    );
    const python = start('is-prime/worker.py');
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

  it('check a status again after 5 s until the API answers', async () => {
    const check = start('status-check.js');
    for (const ask of [1, 2]) {
      await check.untilOutput(new RegExp(`Ask ${ask}`));
      await afterDelay('status-checks', 5000);
    }
    expect((await check.exited).code).toBe(0);
    expect(check.output).toMatch(/^Ask 1: no answer.*\nAsk 2: no answer.*\nAsk 3: shipped\n$/);
  });
});
