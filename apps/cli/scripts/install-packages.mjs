// Runs first in a fresh clone, so it may use nothing but Node.
import { spawnSync } from 'node:child_process';
import { statSync } from 'node:fs';
import { join } from 'node:path';

const [major, minor] = process.versions.node.split('.').map(Number);
if (major < 20 || (major === 20 && minor < 19) || major === 21 || (major === 22 && minor < 12)) {
  console.error(`Paybelt needs Node 20.19, or 22.12 and later. This is ${process.version}.`);
  process.exit(1);
}

// `npm pack` in libs/queue calls this too.
process.chdir(join(import.meta.dirname, '../../..'));

const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

// npm writes its own copy of the lock file last, so an interrupted install is done again.
const upToDate = changedAt('node_modules/.package-lock.json') >= changedAt('package-lock.json');
if (!upToDate || !changedAt('node_modules/typescript')) {
  console.error('Installing the npm packages.');
  const options = ['--include=dev', '--ignore-scripts', '--no-audit', '--no-fund', '--loglevel=error'];
  // Under `npm pack --dry-run` or `--json`, npm would pass that on to this install.
  const env = { ...process.env, npm_config_dry_run: 'false', npm_config_json: 'false' };
  process.exitCode = spawnSync('npm', ['ci', ...options], { env, stdio: 'inherit' }).status ?? 1;
}
