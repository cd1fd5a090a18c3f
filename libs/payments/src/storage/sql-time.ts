import { escape } from 'mysql2';

/** Left to itself, `escape` writes local time. */
export function sqlTime(time: Date | null): string {
  return escape(time, true, 'Z');
}
