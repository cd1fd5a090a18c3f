import type { Argument } from './connection.js';
import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { CLAIMS } from './lua/claims.js';
import { bundle, type LuaModule } from './lua/module.js';
import { SHARD } from './lua/shard.js';
import { type Script, script, type ScriptFlag } from './script.js';

/**
 * A script on one shard. `body` is the body of `function(shard, request, wake_channel)`, and may call the functions
 * of `modules`. The request comes as JSON in ARGV[1].
 */
export function shardScript(flags: ScriptFlag[], modules: LuaModule[], body: string): Script {
  const main = `
local function main(shard, request, wake_channel)
${body}
end
return main(Shard.open(KEYS), cjson.decode(ARGV[1]), ARGV[2])
`;
  return script(flags, bundle([SHARD, ...modules], main));
}

/** For the scripts that run for every message. Only a Cluster needs all keys declared, and each one costs time. */
export function leastKeys({ address }: RedisLink, shard: Shard): string[] {
  return address.topology === 'cluster' ? shard.keys : shard.keys.slice(0, 2);
}

export function shardArguments(link: RedisLink, shard: Shard, request: object): Argument[] {
  return [JSON.stringify(request), link.channel(shard.wakeChannel)];
}

export function runOnShard<Reply>(
  link: RedisLink,
  shard: Shard,
  code: Script,
  request: object,
): Promise<Reply> {
  return link.run(shard.list, (primary) =>
    primary.evaluate(code, shard.keys, shardArguments(link, shard, request)),
  );
}

/** For changes that a caller relies on afterwards. Like a push, they wait for the replicas. */
export function changeShard<Reply>(
  link: RedisLink,
  shard: Shard,
  code: Script,
  request: object,
): Promise<Reply> {
  return link.run(shard.list, (primary, replicateBy) =>
    primary.evaluate(code, shard.keys, shardArguments(link, shard, request), { replicateBy }),
  );
}

/** A script that looks into the consumers' claims. Its body also has `holders`, as `Claims.holders` gives them. */
export function holdersScript(flags: ScriptFlag[], modules: LuaModule[], body: string): Script {
  const main = `
local function with_holders(holders)
${body}
end
local holders, names = Claims.holders(shard, request.holders)
return holders and { false, with_holders(holders) } or { names }`;
  return shardScript(flags, [CLAIMS, ...modules], main);
}

/** A Cluster needs every key declared, so the script names the holders that it misses and is run again with theirs. */
export function runWithHolders<Reply>(
  link: RedisLink,
  shard: Shard,
  code: Script,
  request: object,
  { replicate = false, binary = false } = {},
): Promise<Reply> {
  return link.run(shard.list, async (primary, deadline) => {
    for (let holders: string[] = []; ;) {
      const [missing, reply] = await primary.evaluate<[(string | Buffer)[] | null, Reply]>(
        code,
        [...shard.keys, ...holders.map((holder) => shard.heldBy(holder))],
        shardArguments(link, shard, { ...request, holders }),
        { binary },
      );
      if (missing) holders = [...new Set([...holders, ...missing.map(String)])];
      else {
        if (replicate) await primary.replicate(deadline);
        return reply;
      }
    }
  });
}
