import { readFileSync } from 'node:fs';
import { example } from '../support/examples.js';

const [major, minor] = process.versions.node.split('.').map(Number);
/** Jest can load Nest 12 from a CommonJS project only from Node 24.9. */
export const JEST_VERSIONS = major > 24 || (major === 24 && minor >= 9) ? [11, 12] : [11];

/** As `nest new` writes them. */
const COMPILER_OPTIONS = {
  target: 'ES2023',
  module: 'nodenext',
  isolatedModules: true,
  strict: true,
  skipLibCheck: true,
  experimentalDecorators: true,
  emitDecoratorMetadata: true,
  rootDir: '.',
  outDir: 'dist',
};
const JEST = {
  moduleFileExtensions: ['js', 'json', 'ts'],
  testRegex: '.*\\.spec\\.ts$',
  transform: { '^.+\\.(t|j)s$': 'ts-jest' },
  testEnvironment: 'node',
};

/** It compiles only if each marked line is an error. */
const TYPE_CHECKS = `
import { defineQueue, OnQueue, Queue, QueueContext, RedisQueueClient } from '@paybelt/queue';

const lengths = defineQueue<{ text: string }, number>('lengths');

export class Listeners {
  @OnQueue(lengths)
  async one({ text }: { text: string }, _context: QueueContext) { return text.length; }
  @OnQueue(lengths, { batch: 10 })
  many(batch: { text: string }[]) { return batch.map(({ text }) => text.length); }
  // @ts-expect-error The payload is another.
  @OnQueue(lengths)
  payload(text: string) { return text.length; }
  // @ts-expect-error The result is another.
  @OnQueue(lengths)
  result({ text }: { text: string }) { return text; }
  // @ts-expect-error A batch is an array.
  @OnQueue(lengths, { batch: 10 })
  single(_item: { text: string }) {}
}

export async function produce(queue: Queue<typeof lengths>, client: RedisQueueClient): Promise<number> {
  // @ts-expect-error The payload is another.
  await queue.enqueue({ txt: 'a' });
  // @ts-expect-error The payload is another.
  await client.enqueue(lengths, 'a');
  // @ts-expect-error The payload is another.
  client.emit(lengths, 'a');
  return (await queue.job('a'))?.result ?? queue.send({ text: 'a' });
}
`;

/** The files of a Nest project that does not have the transport yet, by name. */
export function nestProjectFiles(version: number): Record<string, string> {
  const { dependencies, devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const ours = (...names: string[]) =>
    Object.fromEntries(names.map((name) => [name, dependencies[name] ?? devDependencies[name]]));
  const nest = Object.fromEntries(
    ['common', 'core', 'testing'].map((name) => [`@nestjs/${name}`, `^${version}`]),
  );
  const withJest = JEST_VERSIONS.includes(version);
  const tools = {
    ...(version === 11
      ? // An optional peer in a version that the package does not work with must not keep it from being installed.
        { typescript: '^5.7', '@bull-board/api': '^6' }
      : ours(
          'typescript',
          '@nestjs/platform-fastify',
          '@bull-board/api',
          '@opentelemetry/api',
          'typeorm',
          'piscina',
        )),
    ...(withJest && { 'ts-jest': '^29', ...ours('jest', '@types/jest') }),
  };
  const firstExample = example('libs/queue/README.md', 'RedisQueueServer');
  return {
    'package.json': JSON.stringify({
      private: true,
      dependencies: { ...nest, ...ours('reflect-metadata', 'rxjs', '@types/node'), ...tools },
      jest: JEST,
    }),
    'tsconfig.json': JSON.stringify({
      compilerOptions: { ...COMPILER_OPTIONS, types: withJest ? ['node', 'jest'] : ['node'] },
    }),
    'main.mts': firstExample,
    'main.cts': firstExample,
    'types.ts': TYPE_CHECKS,
    'receipts.test.mts': example('docs/testing.md', 'createTestingModule'),
    ...(withJest && { 'reminders.spec.ts': example('libs/queue/docs/nest.md', 'useFakeTimers') }),
  };
}
