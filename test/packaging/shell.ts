import { cpSync } from 'node:fs';
import { basename, delimiter } from 'node:path';
import { type Env, PaybeltProcess } from '../support/paybelt-process.js';

/** An install waits for the registry, and for the CPU that other tests leave. */
export const INSTALL_TIMEOUT_MS = 900_000;

/** The machine's own environment, for its npm settings, less all that would lend the checkout's tools. */
export const USER_ENV: Env = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) =>
      /^npm_config_(registry|cache|userconfig|cafile)$|_proxy$|^NODE_EXTRA_CA_CERTS$/i.test(name),
    ),
  ),
  PATH: process.env
    .PATH!.split(delimiter)
    .filter((folder) => !folder.includes('node_modules'))
    .join(delimiter),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
};

/** Runs a command line to its end, and gives its standard output. It yields the CPU to tests that watch a clock. */
export async function shell(line: string, cwd: string, env: Env = {}): Promise<string> {
  const command = new PaybeltProcess('nice', ['sh', '-ec', line], { ...USER_ENV, ...env }, cwd);
  const { code } = await command.exited;
  if (code !== 0) throw new Error(`\`${line}\` ended with ${code}:\n${command.output}`);
  return command.stdout;
}

/** Copies what a fresh clone would hold. */
export function copySource(from: string, to: string) {
  const generated = ['node_modules', 'dist', '.git', '.paybelt', '.env'];
  cpSync(from, to, {
    recursive: true,
    filter: (path) => path === from || !generated.includes(basename(path)),
  });
}
