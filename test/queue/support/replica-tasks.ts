// What a replica does: a consumer in a process of its own, for tests that kill, freeze or signal it.
import { existsSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

export interface Task {
  name: string;
  /** `hang` lasts until the call is aborted. `block` and `wait` ignore that, and last until the file `until` exists. */
  act?: 'hang' | 'die' | 'block' | 'wait';
  until?: string;
}

export const { queues, listener, server } = JSON.parse(process.argv[2]);
export const say = (line: string) => writeSync(1, `${line}\n`);

export async function perform({ name, act, until = '' }: Task, call: { signal: AbortSignal }) {
  say(`start ${name}`);
  if (act === 'die') process.kill(process.pid, 'SIGKILL');
  while (act === 'block' && !existsSync(until))
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 10);
  while (act === 'wait' && !existsSync(until)) await sleep(10);
  if (act === 'hang')
    await sleep(600_000, undefined, { signal: call.signal }).catch(() => say(`aborted ${name}`));
  say(`end ${name}`);
}
