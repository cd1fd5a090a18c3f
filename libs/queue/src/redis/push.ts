import { performance } from 'node:perf_hooks';
import { QueueUnavailableError } from '../errors.js';
import { type Argument, RedisReplyError } from './connection.js';
import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { HAND_OFF } from './lua/claims.js';
import { INTAKE } from './lua/intake.js';
import { MemoryGauge } from './memory.js';
import type { Primary } from './primary.js';
import { type Body, describePush, type PushBatch, type PushGroup } from './push-batch.js';
import { leastKeys, shardArguments, shardScript } from './shard-script.js';

/** For so long after the script has seen a backlog, plain messages are appended without it. */
const APPEND_FOR_MS = 100;

type PushReply = [verdicts: string, takesAppends: 1 | null];

const PUSH = String.raw`
local bodies = request.bodies or {}
local elements = {}
for i = 1, request.count do elements[i] = ARGV[i + 2] end
-- Large payloads follow the elements only when they could not be stored before the script.
for i = 1, #ARGV - 2 - request.count do call('HSET', shard.keys.bodies, bodies[i][2], ARGV[2 + request.count + i]) end

local verdicts, pushed, any_bare = Intake.accept(shard, request, elements)
for _, body in ipairs(bodies) do
  if (verdicts[body[1]] or Code.verdict.pushed) ~= Code.verdict.pushed then call('HDEL', shard.keys.bodies, body[2]) end
end

-- This writes even when all were duplicates, or the WAIT that follows would not cover their first push.
-- But a broadcast that comes just after its subscription was deleted leaves no key behind.
if pushed > 0 or call('EXISTS', shard.keys.meta) == 1 then
  call('HINCRBY', shard.keys.meta, 'enqueued', pushed)
  Shard.note_size(shard, request.largest)
  if request.inspect and not shard.meta.inspect then Shard.set(shard, 'inspect', 1) end
end

local arrivals = Ready.arrivals(shard)
local are_text_envelopes = request.textBytes and not any_bare
if shard.meta.offer and are_text_envelopes and HandOff.try(shard, arrivals, request.textBytes) then
  for i = #arrivals, 1, -1 do arrivals[i] = nil end
end
local remembered = shard.meta.remembered
Shard.commit(shard)
if shard.meta.remembered > remembered then Ids.expire(shard) end
if request.inspect then Endings.sweep(shard) end
Ready.wake(shard, wake_channel)
return { table.concat(verdicts), shard.length_at_start > 0 and not (shard.meta.newestLeft or shard.meta.track) }
`;

const refusingPush = shardScript([], [INTAKE, HAND_OFF], PUSH);
const overflowingPush = shardScript(['allow-oom'], [INTAKE, HAND_OFF], PUSH);

interface Attempt {
  /** Its command is on the way, so whatever is sent now comes after it. */
  isSent: boolean;
  isFollowed: boolean;
}

/** One producer's pushes to one shard. */
export class Pusher {
  private readonly keys: string[];
  /** Whether Redis is one server with no replicas to wait for. Only then may pushes overlap or go without the script. */
  private readonly isSingleServer: boolean;
  private last?: Attempt;
  private appendsUntil = 0;

  /** `share` is the share of `maxmemory` from which a push is refused. Without one it always gets through. */
  constructor(
    private readonly link: RedisLink,
    private readonly shard: Shard,
    private readonly share: number | undefined,
  ) {
    this.keys = leastKeys(link, shard);
    this.isSingleServer = link.address.topology === 'single' && !link.address.waitsForReplicas;
  }

  /** Whether the next push may start before the last has been answered, and still come after it. */
  get mayOverlap(): boolean {
    return this.isSingleServer && this.last?.isSent === true;
  }

  /** Resolves once the messages are durable, to a verdict for each. It gives '' if all were pushed. */
  push(groups: PushGroup[], deadline: number): Promise<string> {
    const batch = describePush(groups);
    if (this.last) this.last.isFollowed = true;
    const attempt: Attempt = (this.last = { isSent: false, isFollowed: false });
    const work = async (primary: Primary): Promise<string> => {
      const memory = MemoryGauge.of(primary);
      // A push that cannot be refused still counts, so that a burst is noticed before the next reading.
      if (this.share === undefined) memory.tryReserve(batch.bytes, Infinity);
      else {
        const reading = memory.refresh();
        if (reading) await reading;
        if (!memory.tryReserve(batch.bytes, this.share)) await memory.reserve(batch.bytes, this.share);
      }
      try {
        attempt.isSent = true;
        return await this.send(primary, batch, attempt, deadline);
      } catch (error) {
        attempt.isSent = false;
        // The link repeats a push that Redis refused. If a later push is already on its way, that would swap the two.
        const isRefusal = error instanceof RedisReplyError && error.code !== 'OOM';
        throw isRefusal && attempt.isFollowed ? new QueueUnavailableError(error.message) : error;
      }
    };
    return this.link.run(this.shard.list, work, deadline);
  }

  private async send(
    primary: Primary,
    batch: PushBatch,
    attempt: Attempt,
    deadline: number,
  ): Promise<string> {
    const { link, shard, share } = this;
    const { request, elements, bodies, isPlain } = batch;
    if (isPlain && performance.now() < this.appendsUntil) return this.append(primary, elements);
    const args = shardArguments(link, shard, request).concat(elements);
    if (share !== undefined && bodies.length > 0)
      return pushWithBodies(primary, shard, args, bodies, deadline);
    const [verdicts, takesAppends] = await primary.evaluate<PushReply>(
      share === undefined ? overflowingPush : refusingPush,
      this.keys,
      args.concat(bodies.map(({ bytes }) => bytes)),
      { replicateBy: deadline, mayRepeat: () => !attempt.isFollowed },
    );
    // Redis refuses a bare RPUSH at its memory limit, so an overflowing push always needs the script.
    const mayAppend = takesAppends === 1 && this.isSingleServer && share !== undefined;
    this.appendsUntil = mayAppend ? performance.now() + APPEND_FOR_MS : 0;
    return verdicts;
  }

  /** Behind a backlog, the script would only append and count. Without it, Redis takes half the time. */
  private async append(primary: Primary, elements: Argument[]): Promise<string> {
    const { link, shard } = this;
    const [length] = await primary.inOneWrite(() =>
      Promise.all([
        primary.send<number>('rpush', [shard.list as Argument].concat(elements)),
        primary.send('hincrby', [shard.key('meta'), 'enqueued', elements.length]).catch(() => undefined),
      ]),
    );
    if (length === elements.length) {
      this.appendsUntil = 0;
      // If this is lost, the consumers' next poll finds the messages.
      primary.send('publish', [link.channel(shard.wakeChannel), '']).catch(() => undefined);
    }
    return '';
  }
}

/** Lua hashes and copies every string that it sees, so large payloads go around it, in the same transaction. */
async function pushWithBodies(
  primary: Primary,
  shard: Shard,
  args: Argument[],
  bodies: Body[],
  deadline: number,
): Promise<string> {
  const key = shard.key('bodies');
  const replies = await Promise.all([
    primary.send('multi', []),
    primary.send('hset', [key, ...bodies.flatMap(({ field, bytes }) => [field, bytes])]),
    // A script that is missing from the cache would fail only after the payloads were stored, so it is sent whole.
    primary.send('eval', [overflowingPush.source, shard.keys.length, ...shard.keys, ...args]),
    primary.send<[unknown, PushReply | Error]>('exec', []),
  ]);
  const [, reply] = replies[3];
  if (!Array.isArray(reply)) {
    await primary.send('hdel', [key, ...bodies.map(({ field }) => field)]);
    throw new RedisReplyError(reply.message);
  }
  await primary.replicate(deadline);
  return reply[0];
}
