import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

const EVENT_READER = 'libs/payments/src/events/event-reader.ts';

/** Each piece of code is linted as if it were all of an existing file. */
const CASES = {
  wrongFourTimes: [
    'libs/topology/src/payments.ts',
    `export { Database } from '#platform';
    export { Redis } from 'ioredis';
    export { WEBHOOKS_QUEUE } from './index.js';
    export function untyped() {}`,
  ],
  downwards: [EVENT_READER, `export * from '../model/money.js';`],
  upwards: [EVENT_READER, `export * from '../import/columns.js';`],
};

let brokenRules: Record<keyof typeof CASES, string[]>;

// One process serves all cases, since loading the project's types takes most of the time.
beforeAll(async () => {
  const script = `
    import { ESLint } from 'eslint';
    const [eslint, brokenRules] = [new ESLint(), {}];
    for (const [name, [filePath, code]] of Object.entries(JSON.parse(process.argv[1]))) {
      const [{ messages }] = await eslint.lintText(code, { filePath });
      brokenRules[name] = messages.map(({ ruleId }) => ruleId);
    }
    console.log(JSON.stringify(brokenRules));`;
  const args = ['--input-type=module', '-e', script, JSON.stringify(CASES)];
  brokenRules = JSON.parse((await promisify(execFile)(process.execPath, args)).stdout);
});

it('the linter holds the import table, keeps ioredis in one folder, and refuses cycles', () => {
  expect(new Set(brokenRules.wrongFourTimes)).toEqual(
    new Set([
      'import-x/no-restricted-paths',
      'no-restricted-imports',
      'import-x/no-cycle',
      '@typescript-eslint/explicit-function-return-type',
      '@typescript-eslint/explicit-module-boundary-types',
    ]),
  );
});

it('the linter lets a folder of libs/payments import downwards only', () => {
  expect(brokenRules.downwards).toEqual([]);
  expect(brokenRules.upwards).toContain('import-x/no-restricted-paths');
});
