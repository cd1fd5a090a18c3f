import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { changeShard, shardScript } from './shard-script.js';

// The id is forgotten with the message, so that it can be scheduled anew.
const CANCEL = shardScript(
  ['allow-oom'],
  String.raw`
local stored = call('HGET', delayed, request.id)
if not stored then return 0 end
local element, ticket = split_ticket(stored)
local id, _, key = element:match(LABELS)
call('HDEL', delayed, id)
call('ZREM', timers, ticket .. id)
call('HDEL', ids, id)
finish(id, '', key)
commit()
wake_consumers()
return 1
`,
);

export async function cancelDelayed(link: RedisLink, shard: Shard, id: string): Promise<boolean> {
  return (await changeShard(link, shard, CANCEL, { id })) === 1;
}
