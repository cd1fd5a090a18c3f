import { MessageTooLargeError } from '../errors.js';
import { Code } from './codes.js';
import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { DELAYS } from './lua/delays.js';
import { DEAD_LETTERS } from './lua/endings.js';
import type { StoredError } from './lua/summary.js';
import { holdersScript, runWithHolders } from './shard-script.js';

export type JobState = 'waiting' | 'delayed' | 'active' | 'done' | 'dead' | 'canceled';

export interface Job<Result = unknown> {
  state: JobState;
  /** The last value that the listener reported, or null. */
  progress: unknown;
  /** What the listener returned, for as long as its `keepResult` says. Otherwise it is null. */
  result: Result | null;
  /** The error of the last failed attempt, until the message is done. */
  error: StoredError | null;
  /** How many attempts have begun. */
  attempts: number;
}

const EXPIRED: StoredError = {
  name: 'MessageExpiredError',
  message: 'The message did not start within its ttl',
};

const READ_JOB = holdersScript(
  ['no-writes'],
  [DELAYS, DEAD_LETTERS],
  String.raw`
local id = request.id
local marker = (call('HGET', shard.keys.ids, id) or ''):sub(1, 1)
local progress, failed = Details.get(shard, Code.detail.progress, id), Details.get(shard, Code.detail.failure, id)
local failures, failure = 0, false
if failed then failures, failure = cmsgpack.unpack(failed) end

if marker == Code.marker.waiting then
  local delayed = Delays.read(shard, id)
  if delayed then return { tonumber(delayed.due) > shard.now and 'delayed' or 'waiting', failures, progress, failure } end
  if Claims.find(shard, holders, id) then return { 'active', failures + 1, progress, failure } end
  return { 'waiting', failures, progress, failure }
end
local letter = marker == Code.marker.dead and DeadLetters.read(shard, id)
if letter then return { 'dead', tonumber(letter.message.attempts) or 0, false, letter.failure } end
-- A result can outlast its marker.
local result = Details.get_kept(shard, Code.detail.result, id) or false
local reason = marker == '' and Details.get_kept(shard, Code.detail.canceled, id)
if reason then return { 'canceled', 0, false, false, false, reason } end
return (marker == Code.marker.done or result) and { 'done', failures + 1, progress, false, result }
`,
);

type RawJob = [JobState, number, string | null, string | null, (string | null)?, string?];

export async function readJob(link: RedisLink, shard: Shard, id: string): Promise<Job | null> {
  const raw = await runWithHolders<RawJob | null>(link, shard, READ_JOB, { id });
  if (!raw) return null;
  const [state, attempts, progress, failure, result, reason] = raw;
  const error = reason ? EXPIRED : failure ? (JSON.parse(failure) as StoredError) : null;
  return { state, progress: decodeValue(progress), result: decodeValue(result), error, attempts };
}

/** A result or a progress as it is stored: the letter of its kind, then JSON or base64. */
export function encodeValue(value: unknown, maxBytes: number): string {
  const text =
    value instanceof Uint8Array
      ? Code.kind.bytes + Buffer.from(value).toString('base64')
      : Code.kind.json + (JSON.stringify(value) ?? 'null');
  if (text.length > maxBytes) throw new MessageTooLargeError(text.length, maxBytes);
  return text;
}

function decodeValue(stored: string | null | undefined): unknown {
  if (!stored) return null;
  return stored[0] === Code.kind.bytes ? Buffer.from(stored.slice(1), 'base64') : JSON.parse(stored.slice(1));
}
