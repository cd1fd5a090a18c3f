export * from '../../apps/library/src/test-servers.js';
