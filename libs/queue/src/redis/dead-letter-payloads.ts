import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { DEAD_LETTERS } from './lua/dead-letters.js';
import { changeShard, runOnShard, shardScript } from './shard-script.js';

const READ = shardScript(
  ['no-writes'],
  [DEAD_LETTERS],
  String.raw`
local letter = DeadLetters.read(shard, request.id)
if not letter then return false end
local message = letter.message
return message.body ~= '' and call('HGET', shard.keys.bodies, message.body) or Header.payload(message)
`,
);

/** The whole payload as text, or null if there is no such dead letter. */
export function readDeadPayload(link: RedisLink, shard: Shard, id: string): Promise<string | null> {
  return runOnShard(link, shard, READ, { id });
}

const REPLACE = shardScript(
  ['allow-oom'],
  [DEAD_LETTERS],
  String.raw`
local letter = DeadLetters.read(shard, request.id)
if not letter then return 0 end
local message = letter.message
local rest = Header.rest(message)
message.rest = rest:sub(1, #rest - #Header.payload(message)) .. request.payload
Endings.delete_body(shard, message)
message.body = ''
local packed = cmsgpack.pack(letter.failed_at, letter.label, letter.failure, Header.format(message), letter.junk_bytes, letter.started_at)
call('HSET', shard.keys.letters, request.id, packed)
return 1
`,
);

/** The letter keeps its id, its error and its place. Resolves to false if there is no such dead letter. */
export async function replaceDeadPayload(
  link: RedisLink,
  shard: Shard,
  id: string,
  data: unknown,
): Promise<boolean> {
  return (await changeShard(link, shard, REPLACE, { id, payload: JSON.stringify(data) })) === 1;
}
