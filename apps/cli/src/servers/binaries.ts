import { accessSync, constants } from 'node:fs';
import { delimiter, resolve } from 'node:path';

// Debian keeps the database server in a folder that is not on an ordinary user's PATH.
const SYSTEM_FOLDERS = ['/usr/local/sbin', '/usr/sbin'];

/** The first of `names` in the first folder that has any, so SERVER_BINARIES wins whichever name it uses. */
export function findBinary(...names: string[]): string | undefined {
  const folders = [process.env.SERVER_BINARIES, process.env.PATH].flatMap(
    (list) => list?.split(delimiter) ?? [],
  );
  return [...folders.filter(Boolean), ...SYSTEM_FOLDERS]
    .flatMap((folder) => names.map((name) => resolve(folder, name)))
    .find(isExecutable);
}

export function requireBinary(...names: string[]): string {
  const path = findBinary(...names);
  if (!path) throw new Error(`Found no ${names.join(' or ')} in SERVER_BINARIES or PATH.`);
  return path;
}

function isExecutable(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return true;
  } catch {
    return false;
  }
}
