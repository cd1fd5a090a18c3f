import { spawnSync } from 'node:child_process';
import { findBinary } from './binaries.js';
import { MYSQL_SERVER_NAMES } from './mysql.js';
import { REDIS_SERVER_NAMES } from './redis.js';

export interface Program {
  /** Any one of these will do. */
  binaries: string[];
  /** For Debian and Ubuntu. None of them registers or starts a service. */
  packages: string[];
}

export const REDIS: Program = { binaries: REDIS_SERVER_NAMES, packages: ['redis-tools'] };
export const MYSQL: Program = {
  binaries: MYSQL_SERVER_NAMES,
  packages: ['default-mysql-server-core', 'default-mysql-client-core'],
};

/** Throws one message with the exact command, if programs are missing and may not or cannot be installed. */
export function requirePrograms(programs: Program[], { install }: { install: boolean }): void {
  const missing = programs.filter(({ binaries }) => !findBinary(...binaries));
  if (missing.length === 0) return;
  const packages = missing.flatMap((program) => program.packages);
  const steps = [
    ['apt-get', 'update'],
    ['apt-get', 'install', '-y', '--no-install-recommends', ...packages],
  ];
  const sudo = process.getuid?.() === 0 ? [] : ['sudo'];
  if (install && findBinary('apt-get') && sudo.every((name) => findBinary(name))) {
    console.error(`Installing the system packages ${packages.join(', ')}. They start no service.`);
    // One broken source fails the update, though the needed lists may have arrived, so only the outcome counts.
    for (const step of steps) run([...sudo, 'env', 'DEBIAN_FRONTEND=noninteractive', ...step]);
    return requirePrograms(missing, { install: false });
  }
  throw new Error(
    `Found no ${missing.map(({ binaries }) => binaries[0]).join(' and no ')} in PATH or SERVER_BINARIES. ` +
      `On Debian or Ubuntu, run this and try again:\n\n  ${steps.map((step) => [...sudo, ...step].join(' ')).join(' && ')}\n`,
  );
}

function run([command, ...args]: string[]): void {
  spawnSync(command, args, { stdio: ['ignore', 'ignore', 'inherit'] });
}
