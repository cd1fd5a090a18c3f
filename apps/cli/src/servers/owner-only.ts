import { chmod, mkdir, rename, writeFile } from 'node:fs/promises';

export async function makeOwnerOnlyFolder(path: string): Promise<void> {
  await mkdir(path, { recursive: true, mode: 0o700 });
  await chmod(path, 0o700);
}

/** A crash leaves the old contents or the new, never a part. */
export async function writeOwnerOnlyFile(path: string, text: string): Promise<void> {
  await writeFile(`${path}.new`, text, { mode: 0o600, flush: true });
  await rename(`${path}.new`, path);
}
