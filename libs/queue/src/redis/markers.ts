import { Code } from './codes.js';
import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { IDS } from './lua/ids.js';
import { changeShard, shardScript } from './shard-script.js';

export interface Marker {
  /** `waiting` lasts until a listener has finished with the message. */
  state: keyof typeof Code.marker;
  fingerprint: string;
}

const STATES = Object.fromEntries(Object.entries(Code.marker).map(([state, letter]) => [letter, state]));

export async function readMarker(link: RedisLink, shard: Shard, id: string): Promise<Marker | null> {
  const marker = await link.run(shard.list, (primary) =>
    primary.send<string | null>('hget', [shard.key('ids'), id]),
  );
  return marker === null
    ? null
    : { state: STATES[marker[0]] as Marker['state'], fingerprint: marker.slice(1) };
}

const FORGET = shardScript(
  ['allow-oom'],
  [IDS],
  String.raw`
local done = Ids.only_done(shard, request.ids)
Ids.forget(shard, done)
if #done > 0 then Shard.set(shard, 'forgotAt', shard.now) end
return #done
`,
);

/** Forgets those of the ids whose messages are done. Returns how many. */
export function forgetMarkers(link: RedisLink, shard: Shard, ids: string[]): Promise<number> {
  return changeShard(link, shard, FORGET, { ids });
}
