import type { Argument } from './connection.js';
import { keyOf, SCHEDULES_KEY } from './keys.js';
import type { RedisLink } from './link.js';
import { type Script, script } from './script.js';

// A schedule has two fields in one hash. The first holds a version, a space and the definition; the version
// stays the same for as long as the definition does. The second, named with this prefix, holds its progress.
const PROGRESS = 'progress:';
/** Is written with the first schedule and never removed, so a new value shows that Redis has lost the hash. */
const EPOCH = `${PROGRESS}epoch`;

export interface ScheduleProgress {
  runs: number;
  nextAt: number | null;
  /** The id of the latest occurrence. It outlives a change of the definition, so that the two do not overlap. */
  lastId?: string;
}

export interface StoredSchedule {
  version: string;
  text: string;
  progress: ScheduleProgress;
}

const DEFINE = script(
  ['allow-oom'],
  String.raw`
local field, fresh_version, definition, progress = ARGV[1], ARGV[2], ARGV[3], cjson.decode(ARGV[4])
local version, stored = (redis.call('HGET', KEYS[1], field) or ''):match('^(%S+) (.*)$')
local current = stored == definition and version or fresh_version
redis.call('HSET', KEYS[1], field, current .. ' ' .. definition)
if current ~= version then
  progress.lastId = cjson.decode(redis.call('HGET', KEYS[1], '${PROGRESS}' .. field) or '{}').lastId
  redis.call('HSET', KEYS[1], '${PROGRESS}' .. field, cjson.encode(progress))
end
redis.call('HSETNX', KEYS[1], '${EPOCH}', fresh_version)
return { current, version ~= current and version or false, redis.call('HGET', KEYS[1], '${EPOCH}') }
`,
);

const SAVE_PROGRESS = script(
  ['allow-oom'],
  String.raw`
local field, version, progress = ARGV[1], ARGV[2], ARGV[3]
if (redis.call('HGET', KEYS[1], field) or ''):match('^%S+') == version then
  redis.call('HSET', KEYS[1], '${PROGRESS}' .. field, progress)
end
`,
);

const REMOVE = script(['allow-oom'], `redis.call('HDEL', KEYS[1], ARGV[1], '${PROGRESS}' .. ARGV[1])`);

/** The definition and the progress of every schedule. */
export class ScheduleStore {
  private readonly key: string;

  constructor(private readonly link: RedisLink) {
    this.key = keyOf(link, SCHEDULES_KEY);
  }

  define(
    field: string,
    freshVersion: string,
    definition: string,
    nextAt: number | null,
  ): Promise<[current: string, replaced: string | null, epoch: string]> {
    return this.change(DEFINE, [field, freshVersion, definition, JSON.stringify({ runs: 0, nextAt })]);
  }

  /** Does nothing if the schedule has been changed or removed meanwhile. */
  saveProgress(field: string, version: string, progress: ScheduleProgress): Promise<void> {
    return this.change(SAVE_PROGRESS, [field, version, JSON.stringify(progress)]);
  }

  remove(field: string): Promise<void> {
    return this.change(REMOVE, [field]);
  }

  async read(field: string): Promise<StoredSchedule | undefined> {
    return (await this.readWithEpoch(field)).stored;
  }

  async readWithEpoch(field: string): Promise<{ stored?: StoredSchedule; epoch: string | null }> {
    const [stored, progress, epoch] = await this.send<(string | null)[]>(
      'hmget',
      field,
      PROGRESS + field,
      EPOCH,
    );
    return { stored: stored === null ? undefined : parse(stored, progress), epoch };
  }

  async readAll(isWanted: (field: string) => boolean = () => true): Promise<StoredSchedule[]> {
    const fields = (await this.send<string[]>('hkeys')).filter((field) => !field.startsWith(PROGRESS));
    const schedules = await Promise.all(
      fields
        .filter(isWanted)
        .sort()
        .map((field) => this.read(field)),
    );
    return schedules.filter((schedule) => schedule !== undefined);
  }

  private send<Reply>(command: string, ...args: string[]): Promise<Reply> {
    return this.link.run(this.key, (primary) => primary.send(command, [this.key, ...args]));
  }

  private change<Reply>(code: Script, args: Argument[]): Promise<Reply> {
    return this.link.run(this.key, (primary, replicateBy) =>
      primary.evaluate(code, [this.key], args, { replicateBy }),
    );
  }
}

function parse(stored: string, progress: string | null): StoredSchedule {
  const space = stored.indexOf(' ');
  return {
    version: stored.slice(0, space),
    text: stored.slice(space + 1),
    progress: progress ? (JSON.parse(progress) as ScheduleProgress) : { runs: 0, nextAt: null },
  };
}
