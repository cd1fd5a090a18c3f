import { availableParallelism } from 'node:os';
import { jsc } from './support/swc-options.mjs';

// Nest 12 ships only ES modules, which Jest cannot load on Node 20, so they are compiled with our code.
const esmOnlyPackages = ['@nestjs', 'path-to-regexp', 'file-type', 'cookie', 'content-disposition'];

export default {
  rootDir: '..',
  roots: ['<rootDir>/apps', '<rootDir>/libs', '<rootDir>/test'],
  testRegex: '\\.spec\\.ts$',
  testTimeout: 120_000,
  randomize: true,
  // A test file keeps servers and apps busy beside itself. Two workers use about three quarters of two cores.
  maxWorkers: Math.min(4, Math.max(2, Math.floor(availableParallelism() / 2))),
  workerIdleMemoryLimit: '1GB',
  testSequencer: '<rootDir>/test/support/sequencer.mjs',
  globalSetup: '<rootDir>/test/support/global-setup.mjs',
  globalTeardown: '<rootDir>/test/support/global-teardown.mjs',
  testEnvironment: '<rootDir>/test/support/environment.mjs',
  testEnvironmentOptions: { customExportConditions: ['source', 'node'] },
  moduleNameMapper: { '^(\\.{1,2}/.*)\\.js$': '$1' },
  transformIgnorePatterns: [`^(?!.*/node_modules/(${esmOnlyPackages.join('|')})).*/node_modules/`],
  transform: { '\\.[jt]s$': ['@swc/jest', { jsc, module: { type: 'commonjs' } }] },
};
