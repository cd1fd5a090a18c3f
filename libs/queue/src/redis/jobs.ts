import { decode, type Envelope } from './envelope.js';
import type { Shard } from './keys.js';
import type { RedisLink } from './link.js';
import { DEAD_LETTERS } from './lua/dead-letters.js';
import { DELAYS } from './lua/delays.js';
import { luaModule } from './lua/module.js';
import type { StoredError } from './lua/summary.js';
import { holdersScript, runOnShard, runWithHolders, shardScript } from './shard-script.js';
import { decodeValue } from './values.js';

export type JobState = 'waiting' | 'waiting-children' | 'delayed' | 'active' | 'done' | 'dead' | 'canceled';

/** How a job has ended. Until then its state is `waiting`, whatever it does. */
export interface JobOutcome<Result = unknown> {
  state: JobState;
  /** What the listener returned, if the queue is tracked or the listener has `keepResult`. Otherwise it is null. */
  result: Result | null;
  /** The error of the last failed attempt, until the message is done. */
  error: StoredError | null;
}

/** Times are in milliseconds since 1970. What Redis no longer has, or has only for a tracked queue, is null. */
export interface Job<Result = unknown, Data = unknown> extends JobOutcome<Result> {
  id: string;
  data: Data | null;
  /** The last value that the listener reported. */
  progress: unknown;
  /** How many attempts have begun. */
  attempts: number;
  enqueuedAt: number | null;
  /** When the latest attempt began. */
  startedAt: number | null;
  finishedAt: number | null;
  parentId: string | null;
  /** For a parent in a flow. */
  children: { total: number; done: number; dead: number } | null;
}

const EXPIRED: StoredError = {
  name: 'MessageExpiredError',
  message: 'The message did not start within its ttl',
};

const JOB_ENDS = luaModule(
  [DEAD_LETTERS],
  String.raw`
local JobEnds = {}

-- Returns what is known of a job that has ended, and false for an unknown id.
local function read(shard, id, marker, record)
  local letter = marker == Code.marker.dead and DeadLetters.read(shard, id)
  if letter then
    return { state = 'dead', failure = letter.failure, element = letter.message.element, started_at = letter.started_at,
      finished_at = letter.failed_at }
  end
  local job = record and Jobs.unpack_record(record)
  local reason = not job and marker == '' and Details.get_kept(shard, Code.detail.canceled, id)
  if reason then return { state = 'canceled', failure = reason ~= '' and '${JSON.stringify(EXPIRED)}' } end
  if not job then
    -- A result or a trace can outlast the marker.
    job = { result = Details.get_kept(shard, Code.detail.result, id) }
    if marker == '' and not job.result and not Details.get_kept(shard, Code.detail.trace, id) then return false end
  end
  job.state = 'done'
  return job
end

-- Gives true for each job that has not ended.
function JobEnds.read(shard, ids)
  local jobs, ended_ids, places = Bulk.read(shard.keys.ids, ids), {}, {}
  for i = 1, #ids do
    jobs[i] = (jobs[i] or ''):sub(1, 1)
    if jobs[i] == Code.marker.waiting then jobs[i] = true
    else ended_ids[#places + 1], places[#places + 1] = ids[i], i end
  end
  local records = Jobs.read_records(shard, ended_ids)
  for n, i in ipairs(places) do jobs[i] = read(shard, ids[i], jobs[i], records[n]) end
  return jobs
end
`,
);

const READ_OUTCOMES = shardScript(
  ['no-writes'],
  [JOB_ENDS],
  String.raw`
local outcomes = {}
for i, job in ipairs(JobEnds.read(shard, request.ids)) do
  outcomes[i] = job == true and 1 or job and { job.state, job.failure or false, job.result or false } or false
end
return outcomes
`,
);

type RawOutcome<Text> = [state: Text, failure: Text | null, result: Text | null];

const UNFINISHED: JobOutcome = { state: 'waiting', result: null, error: null };

/** Much cheaper than `readJobs`. */
export async function readOutcomes(
  link: RedisLink,
  shard: Shard,
  ids: string[],
): Promise<(JobOutcome | null)[]> {
  const raws = await runOnShard<(RawOutcome<string> | 1 | null)[]>(link, shard, READ_OUTCOMES, { ids });
  return raws.map((raw) => (raw === 1 ? UNFINISHED : raw && outcomeOf(raw)));
}

const READ_JOBS = holdersScript(
  ['no-writes'],
  [DELAYS, JOB_ENDS],
  String.raw`
local function read_unfinished(id)
  local delayed = Delays.read(shard, id)
  if delayed and Children.find_token(delayed) then
    local state = Children.read_state(shard, id)
    local tally = state and { state.count, state.received - state.missing, state.dead }
    return { state = 'waiting-children', element = delayed.element, tally = tally }
  end
  if delayed then return { state = tonumber(delayed.due) > shard.now and 'delayed' or 'waiting', element = delayed.element } end
  local entry = Claims.find(shard, holders, id)
  if entry then return { state = 'active', element = entry.message.element, started_at = entry.claim.at } end
  return { state = 'waiting', element = Details.get(shard, Code.detail.copy, id) }
end

local function describe(id, job)
  if not job then return false end
  local is_unfinished = job == true
  if is_unfinished then job = read_unfinished(id) end
  local message = job.element and Header.parse(job.element)
  local failures = message and tonumber(message.attempts) or 0
  local failed = Details.get(shard, Code.detail.failure, id)
  if failed then
    local count, failure, started_at = cmsgpack.unpack(failed)
    failures, job.failure, job.started_at = count, is_unfinished and failure, job.started_at or started_at
  end
  local attempts = failures + ((job.state == 'active' or job.state == 'done') and 1 or 0)
  local body = message and message.body ~= '' and call('HGET', shard.keys.bodies, message.body)
  return {
    { job.state, job.failure or false, job.result or false }, attempts, job.progress or Details.get(shard, Code.detail.progress, id),
    job.started_at or false, job.finished_at or false, job.element or false, body or false, job.tally or false,
  }
end

local jobs = JobEnds.read(shard, request.ids)
for i, id in ipairs(request.ids) do jobs[i] = describe(id, jobs[i]) end
return jobs
`,
);

type RawJob = [
  outcome: RawOutcome<Buffer>,
  attempts: number,
  progress: Buffer | null,
  startedAt: number | null,
  finishedAt: number | null,
  element: Buffer | null,
  body: Buffer | null,
  tally: [total: number, done: number, dead: number] | null,
];

export interface FoundJob {
  job: Job;
  envelope?: Envelope;
}

export async function readJobs(link: RedisLink, shard: Shard, ids: string[]): Promise<(FoundJob | null)[]> {
  const raws = await runWithHolders<(RawJob | null)[]>(link, shard, READ_JOBS, { ids }, { binary: true });
  return raws.map((raw, index) => raw && jobOf(ids[index], raw));
}

function outcomeOf([state, failure, result]: RawOutcome<string | Buffer>): JobOutcome {
  return {
    state: String(state) as JobState,
    result: decodeValue(result?.toString()),
    error: failure ? (JSON.parse(String(failure)) as StoredError) : null,
  };
}

function jobOf(id: string, raw: RawJob): FoundJob {
  const [outcome, attempts, progress, startedAt, finishedAt, element, body, tally] = raw;
  const envelope = element ? decode(element) : undefined;
  envelope?.attachBody(body);
  const job: Job = {
    id,
    ...outcomeOf(outcome),
    data: dataOf(envelope),
    progress: decodeValue(progress?.toString()),
    attempts,
    enqueuedAt: envelope?.enqueuedAt ?? null,
    startedAt,
    finishedAt,
    parentId: envelope?.extras?.parent?.id ?? null,
    children: tally ? { total: tally[0], done: tally[1], dead: tally[2] } : childrenOf(envelope),
  };
  return { job, envelope };
}

function dataOf(envelope: Envelope | undefined): unknown {
  try {
    return envelope?.isWhole ? envelope.parse() : null;
  } catch {
    return null;
  }
}

function childrenOf(envelope: Envelope | undefined): Job['children'] {
  const { children, tally: [done, dead] = [0, 0] } = envelope?.extras ?? {};
  return children ? { total: children.reduce((sum, [, ids]) => sum + ids.length, 0), done, dead } : null;
}
