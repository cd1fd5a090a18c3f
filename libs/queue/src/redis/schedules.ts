import { SCHEDULES_KEY } from './keys.js';
import type { RedisLink } from './link.js';
import { script } from './script.js';

// Each definition is stored after a version, which stays the same for as long as the definition does.
const DEFINE = script(
  ['allow-oom'],
  String.raw`
local version, definition = (redis.call('HGET', KEYS[1], ARGV[1]) or ''):match('^(%S+) (.*)$')
local current = definition == ARGV[3] and version or ARGV[2]
redis.call('HSET', KEYS[1], ARGV[1], current .. ' ' .. ARGV[3])
return { current, version ~= current and version or false }
`,
);

export function defineSchedule(
  link: RedisLink,
  name: string,
  freshVersion: string,
  definition: string,
): Promise<[current: string, replaced: string | null]> {
  return link.run(SCHEDULES_KEY, async (primary, deadline) => {
    const versions = await primary.evaluate<[string, string | null]>(
      DEFINE,
      [SCHEDULES_KEY],
      [name, freshVersion, definition],
    );
    await primary.replicate(deadline);
    return versions;
  });
}

export async function scheduleVersion(link: RedisLink, name: string): Promise<string | undefined> {
  const stored = await link.run(SCHEDULES_KEY, (primary) =>
    primary.send<string | null>('hget', [SCHEDULES_KEY, name]),
  );
  return stored?.split(' ', 1)[0];
}

export function removeSchedule(link: RedisLink, name: string): Promise<void> {
  return link.run(SCHEDULES_KEY, async (primary, deadline) => {
    await primary.send('hdel', [SCHEDULES_KEY, name]);
    await primary.replicate(deadline);
  });
}
