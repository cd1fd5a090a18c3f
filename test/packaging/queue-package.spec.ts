import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { example } from '../support/examples.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import { useRedis } from '../support/use-servers.js';
import { copySource, shell } from './shell.js';

const servers = useRedis();
const folder = makeTempFolder('queue-package');
const project = join(folder, 'project');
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
  const name = await shell(`npm pack --silent --pack-destination '${folder}'`, join(clone, 'libs/queue'));
  return join(folder, name.trim());
}

function writeNestProject() {
  const { dependencies, devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const versions = { ...dependencies, ...devDependencies };
  const names = [
    '@nestjs/common',
    '@nestjs/core',
    '@nestjs/testing',
    'reflect-metadata',
    'rxjs',
    'typescript',
    '@types/node',
  ];
  const files = {
    'package.json': {
      private: true,
      dependencies: Object.fromEntries(names.map((name) => [name, versions[name]])),
    },
    'tsconfig.json': {
      compilerOptions: {
        target: 'ES2023',
        module: 'NodeNext',
        types: ['node'],
        strict: true,
        skipLibCheck: true,
        experimentalDecorators: true,
        emitDecoratorMetadata: true,
      },
    },
  };
  mkdirSync(project);
  for (const [name, json] of Object.entries(files)) writeFileSync(join(project, name), JSON.stringify(json));
}

const run = (line: string) => shell(line, project, { REDIS_URL: servers.redis.url });

beforeAll(async () => {
  writeNestProject();
  const firstExample = example('libs/queue/README.md', 'RedisQueueServer');
  for (const file of ['main.mts', 'main.cts']) writeFileSync(join(project, file), firstExample);
  writeFileSync(join(project, 'receipts.test.mts'), example('docs/testing.md', 'createTestingModule'));
  await run(`npm install '${await pack()}' @nestjs/microservices@12 && npx tsc`);
}, 400_000);

it.each(['main.mjs', 'main.cjs'])(
  "runs its README's first example in a new Nest project, as %s",
  async (file) => {
    expect(await run(`node ${file}`)).toMatch(
      /Sending to now@example.com\n.*Sending to later@example.com\n/s,
    );
  },
);

it("is tested there through Nest's testing module, as the manual shows", async () => {
  expect(await run('node --test-reporter=tap receipts.test.mjs')).toMatch(/# pass 1\n# fail 0/);
});
