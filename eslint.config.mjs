import js from '@eslint/js';
import { createNodeResolver, importX } from 'eslint-plugin-import-x';
import { defineConfig } from 'eslint/config';
import globals from 'globals';
import ts from 'typescript-eslint';

const LIBS = ['queue', 'topology', 'platform', 'payments', 'providers', 'webhooks'].map(
  (name) => `libs/${name}`,
);

// What each folder may import, besides itself and packages.
const MAY_IMPORT = {
  'apps/gateway': LIBS,
  'apps/processor': LIBS,
  'apps/cli': [...LIBS, 'apps/gateway', 'apps/processor'],
  'apps/library': [...LIBS, 'apps/gateway', 'apps/processor', 'apps/cli'],
  'apps/console': [],
  'libs/queue': [],
  'libs/topology': ['libs/queue'],
  'libs/payments': ['libs/queue', 'libs/topology', 'libs/platform'],
  'libs/providers': ['libs/queue', 'libs/topology', 'libs/platform', 'libs/payments'],
  'libs/webhooks': ['libs/queue', 'libs/topology', 'libs/platform', 'libs/payments'],
  'libs/platform': ['libs/queue'],
};

const zones = Object.entries(MAY_IMPORT).flatMap(([folder, allowed]) =>
  [...Object.keys(MAY_IMPORT), 'test']
    .filter((other) => other !== folder && !allowed.includes(other))
    .map((other) => ({ target: folder, from: other, message: `${folder} may not import ${other}.` })),
);

// The folders of a library, from the bottom up. Each may import only those before it, and no file at the top.
const LAYERS = {
  'libs/payments/src':
    'model providers totals events storage recovery reading books operations intake redaction reconcile import migrations',
  'libs/webhooks/src': 'schemes storage inbound endpoints outbound operator erasure maintenance migrations',
};

for (const [from, names] of Object.entries(LAYERS)) {
  const folders = names.split(' ');
  for (const [index, folder] of folders.entries()) {
    const except = folders.slice(0, index + 1).map((lower) => `./${lower}`);
    zones.push({
      target: `${from}/${folder}`,
      from,
      except,
      message: `${folder} may import only the folders below it.`,
    });
  }
}

export default defineConfig(
  { ignores: ['**/dist/', '.paybelt/'] },
  js.configs.recommended,
  ts.configs.recommended,
  {
    languageOptions: { globals: globals.node },
    plugins: { 'import-x': importX },
    settings: {
      'import-x/extensions': ['.ts', '.tsx', '.js', '.mjs'],
      'import-x/parsers': { '@typescript-eslint/parser': ['.ts', '.tsx'] },
      'import-x/resolver-next': [
        createNodeResolver({
          conditionNames: ['source', 'import', 'node'],
          extensionAlias: { '.js': ['.ts', '.tsx', '.js'] },
        }),
      ],
    },
    rules: {
      eqeqeq: ['error', 'smart'],
      '@typescript-eslint/no-unused-vars': [
        'error',
        { argsIgnorePattern: '^_', varsIgnorePattern: '^_', ignoreRestSiblings: true },
      ],
      'import-x/no-cycle': ['error', { ignoreExternal: true }],
    },
  },
  { files: ['apps/console/**'], languageOptions: { globals: globals.browser } },
  {
    files: ['{apps,libs}/**/*.{ts,tsx}'],
    ignores: ['**/*.spec.ts'],
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/explicit-module-boundary-types': 'error',
      'import-x/no-restricted-paths': ['error', { basePath: import.meta.dirname, zones }],
    },
  },
  {
    files: ['{apps,libs}/**'],
    ignores: ['libs/queue/src/redis/**', '**/*.spec.ts'],
    rules: {
      'no-restricted-imports': [
        'error',
        {
          patterns: [
            { group: ['ioredis', 'ioredis/*'], message: 'Only libs/queue/src/redis speaks to Redis.' },
          ],
        },
      ],
    },
  },
  { files: ['test/**', '**/*.spec.ts'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
);
