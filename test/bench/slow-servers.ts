// Servers whose every fsync takes longer, as on a cloud disk or with synchronous replication.
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { createDatabase } from '../support/database.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';
import type { Bench } from './harness.js';

export async function startSlowRedis(bench: Bench, delayMs: number) {
  const server = await withSlowSync(bench, delayMs, () => bench.redis());
  const redis = new Redis(server.url);
  await checkIsSlow('Redis', delayMs, () => redis.incr('writes'));
  redis.disconnect();
  return server;
}

export async function startSlowMysql(bench: Bench, delayMs: number) {
  const server = await withSlowSync(bench, delayMs, () => bench.mysql());
  const database = await createDatabase(server.url);
  await database.query('CREATE TABLE writes (n INT)');
  await checkIsSlow('MySQL', delayMs, () => database.query('INSERT INTO writes VALUES (1)'));
  await database.close();
  return server;
}

async function withSlowSync<Server>(bench: Bench, delayMs: number, start: () => Promise<Server>) {
  const folder = makeTempFolder('slow-disk');
  bench.defer(() => removeFolder(folder));
  const library = join(folder, 'slow-sync.so');
  const input = `#include <sys/syscall.h>
#include <unistd.h>
int fsync(int file) { usleep(${delayMs * 1000}); return syscall(SYS_fsync, file); }
int fdatasync(int file) { usleep(${delayMs * 1000}); return syscall(SYS_fdatasync, file); }`;
  execFileSync('cc', ['-shared', '-fPIC', '-x', 'c', '-', '-o', library], { input });
  process.env.LD_PRELOAD = library;
  try {
    return await start();
  } finally {
    delete process.env.LD_PRELOAD;
  }
}

/** A server that syncs by some other call would make this an ordinary run under a wrong name. */
async function checkIsSlow(server: string, delayMs: number, write: () => Promise<unknown>) {
  for (let count = 0; count < 20; count++) {
    const start = performance.now();
    await write();
    if (performance.now() - start < delayMs) throw new Error(`The disk of ${server} was not slowed down.`);
  }
}
