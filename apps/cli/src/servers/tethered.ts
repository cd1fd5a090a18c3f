import { type ChildProcess, spawn, type StdioOptions } from 'node:child_process';
import type { Socket } from 'node:net';

// The shell becomes the program, which so keeps its pid, and leaves behind a watcher on a pipe from us.
// The pipe closes without a line only if we died, by kill -9 too. CONT lets a frozen program see the TERM,
// and KILL ends one that ignores it.
const TETHER = `
(
  trap '' INT TERM HUP
  read -r _ <&3 && exit
  kill -TERM $$; kill -CONT $$
  for _ in $(seq 300); do kill -0 $$ || exit; sleep 0.1; done
  kill -KILL $$
) >/dev/null 2>&1 &
exec "$@" 3<&-`;

export interface TetherOptions {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
  stdout: 'pipe' | 'inherit' | number;
  stderr: 'pipe' | 'inherit' | number;
  /** Opens Node's message channel. */
  ipc?: boolean;
}

/**
 * Starts a program that cannot outlive this process. It gets a process group of its own, so Ctrl-C
 * reaches only us, and we choose the order in which things stop.
 */
export function spawnTethered(command: string, args: string[], options: TetherOptions): ChildProcess {
  const { cwd, env, stdout, stderr, ipc } = options;
  const stdio: StdioOptions = ['ignore', stdout, stderr, 'pipe', ipc ? 'ipc' : 'ignore'];
  const child = spawn('/bin/sh', ['-c', TETHER, 'tether', command, ...args], {
    cwd,
    env,
    stdio,
    detached: true,
  });
  const tether = child.stdio[3] as Socket;
  // The watcher may have been killed with the program's group, and then needs no release.
  tether.on('error', () => undefined);
  child.once('exit', () => tether.end('\n'));
  return child;
}
