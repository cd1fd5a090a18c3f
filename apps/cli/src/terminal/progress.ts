import { setInterval } from 'node:timers/promises';

/** Shows `describe()` on standard error while `work` lasts: in place on a terminal, and line by line in a log. */
export async function withProgress<T>(
  describe: () => string | Promise<string>,
  work: () => Promise<T>,
): Promise<T> {
  const done = new AbortController();
  // Progress that cannot be read is no reason to stop the work.
  const shown = show(describe, done.signal).catch(() => undefined);
  try {
    return await work();
  } finally {
    done.abort();
    await shown;
  }
}

async function show(describe: () => string | Promise<string>, signal: AbortSignal): Promise<void> {
  const { stderr } = process;
  const clearLine = stderr.isTTY ? '\r\x1b[K' : '';
  const startedAt = Date.now();
  try {
    for await (const _ of setInterval(stderr.isTTY ? 250 : 2000, undefined, { signal })) {
      const line = `${await describe()} (${Math.round((Date.now() - startedAt) / 1000)} s)`;
      stderr.write(stderr.isTTY ? clearLine + line : `${line}\n`);
    }
  } finally {
    stderr.write(clearLine);
  }
}
