import { closeSync, existsSync, fstatSync, ftruncateSync, openSync, readFileSync, readSync } from 'node:fs';
import { join } from 'node:path';

const CHUNK_BYTES = 2 ** 20;

/**
 * After a power cut or a full disk, a file can be longer than what was written to it, and end in zeros. Redis
 * loads a file that ends in half a command, and refuses that one. Every whole command ends in a line break, and
 * Redis confirms only what it has synced, so the zeros hold nothing that was confirmed.
 */
export function trimZeroFilledTail(redisDir: string): void {
  const folder = join(redisDir, 'appendonlydir');
  const manifest = join(folder, 'appendonly.aof.manifest');
  if (!existsSync(manifest)) return;
  const newest = [...readFileSync(manifest, 'utf8').matchAll(/^file (\S+) .*\btype i\b/gm)].at(-1)?.[1];
  if (!newest) return;
  const file = openSync(join(folder, newest), 'r+');
  try {
    const { size } = fstatSync(file);
    const end = endOfData(file, size);
    if (end === size) return;
    ftruncateSync(file, end);
    console.error(`Removed ${size - end} zero bytes that a crash left at the end of Redis's ${newest}.`);
  } finally {
    closeSync(file);
  }
}

function endOfData(file: number, size: number): number {
  for (let end = size; end > 0; end -= CHUNK_BYTES) {
    const start = Math.max(0, end - CHUNK_BYTES);
    const chunk = Buffer.alloc(end - start);
    readSync(file, chunk, 0, chunk.length, start);
    const last = chunk.findLastIndex((byte) => byte !== 0);
    if (last >= 0) return start + last + 1;
  }
  return 0;
}
