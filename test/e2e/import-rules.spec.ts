import { execFileSync } from 'node:child_process';

/** Lints a line as if it were all of an existing file. */
function brokenRules(file: string, code: string): string[] {
  const script = `
    import { ESLint } from 'eslint';
    const [{ messages }] = await new ESLint().lintText(process.argv[2], { filePath: process.argv[1] });
    console.log(JSON.stringify(messages.map(({ ruleId }) => ruleId)));`;
  return JSON.parse(
    execFileSync(process.execPath, ['--input-type=module', '-e', script, file, code]).toString(),
  );
}

it('the linter holds the import table, keeps ioredis in one folder, and refuses cycles', () => {
  const code = `
    export { Database } from '#platform';
    export { Redis } from 'ioredis';
    export { WEBHOOKS_QUEUE } from './index.js';
    export function untyped() {}`;
  expect(new Set(brokenRules('libs/topology/src/payments.ts', code))).toEqual(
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
  const file = 'libs/payments/src/events/event-reader.ts';
  expect(brokenRules(file, `export * from '../model/money.js';`)).toEqual([]);
  expect(brokenRules(file, `export * from '../import/columns.js';`)).toContain(
    'import-x/no-restricted-paths',
  );
});
