import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';

const STATES = { w: 'waiting', d: 'done', x: 'dead' } as const;

export interface Marker {
  /** `waiting` lasts until a listener has finished with the message. */
  state: 'waiting' | 'done' | 'dead';
  fingerprint: string;
}

export async function readMarker(link: RedisLink, shard: Shard, id: string): Promise<Marker | null> {
  const marker = await link.run(shard.list, (primary) =>
    primary.send<string | null>('hget', [shard.key('ids'), id]),
  );
  return marker === null
    ? null
    : { state: STATES[marker[0] as keyof typeof STATES], fingerprint: marker.slice(1) };
}
