import { randomBytes } from 'node:crypto';
import { type OutputOptions, print } from '../terminal/output.js';

/** 64 hex digits suit API_KEYS, ADMIN_KEYS and SECRETS_KEY alike, and need no quoting in a URL or a shell. */
export function key(options: OutputOptions): void {
  const key = randomBytes(32).toString('hex');
  print(options, { key }, () => [key]);
}
