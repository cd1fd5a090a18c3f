// `nest build` reads every file again even when none has changed, which would delay each `npm start`.
import { spawnSync } from 'node:child_process';
import { readdirSync, statSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';

const STAMP = 'dist/.built';

const sources = ['apps', 'libs']
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((name) => join(folder, name)))
  .concat('package.json', 'package-lock.json', 'tsconfig.json', 'tsconfig.build.json', 'nest-cli.json');
const changedAt = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

const builtAt = changedAt(STAMP);
if (sources.some((path) => changedAt(path) >= builtAt)) {
  console.error('Building.');
  const startedAt = new Date();
  process.exitCode = spawnSync('npm', ['run', '--silent', 'build'], { stdio: 'inherit' }).status ?? 1;
  if (process.exitCode === 0) {
    writeFileSync(STAMP, '');
    // A file that was saved during the build may have missed it.
    utimesSync(STAMP, startedAt, startedAt);
  }
}
