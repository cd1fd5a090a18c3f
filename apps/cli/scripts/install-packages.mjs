// Runs first in a fresh clone, so it may use nothing but Node.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';

const [major, minor] = process.versions.node.split('.').map(Number);
if (major < 20 || (major === 20 && minor < 19) || major === 21 || (major === 22 && minor < 12)) {
  console.error(`Paybelt needs Node 20.19, or 22.12 and later. This is ${process.version}.`);
  process.exit(1);
}

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

// npm writes its own copy of the lock file last, so an interrupted install is done again.
const upToDate = changedAt('node_modules/.package-lock.json') >= changedAt('package-lock.json');
if (!upToDate || !changedAt('node_modules/typescript')) {
  console.error('Installing the npm packages.');
  const options = ['--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  process.exitCode = spawnSync('npm', ['ci', ...options], { stdio: 'inherit' }).status ?? 1;
}
