import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { PaybeltProcess } from '../support/paybelt-process.js';
import { makeTempFolder, removeFolder } from '../support/temp-folder.js';

export interface Load {
  url: string;
  connections: number;
  seconds: number;
  /** Lua that defines wrk's `request()`, and `init(args)` if it likes. */
  script: string;
  args?: string[];
  /** Requests a second, with random gaps. Without it, each connection sends as soon as it is answered. */
  rate?: number;
  /** Ends the load early, after this many requests. */
  limit?: number;
}

export interface LoadResult {
  /** Every request that was sent has been answered, so this many must be stored. */
  requests: number;
  non2xx: number;
  socketErrors: number;
  /** When the first request left, as Date.now() counts. */
  startedAt: number;
  seconds: number;
  p50Ms: number;
  p99Ms: number;
}

const GRACE_SECONDS = 30;

// Left alone, wrk hangs up on the requests in flight, and a few lost rows could hide among them. So at the
// deadline each connection sends nothing more, and wrk is interrupted once all have had their last answer.
const driver = ({ connections, seconds, rate, limit }: Load) => `
local ffi = require('ffi')
ffi.cdef[[ int gettimeofday(long *time, void *zone); int getpid(); int kill(int pid, int signal); ]]
local clock = ffi.new('long[2]')
local function now()
  ffi.C.gettimeofday(clock, nil)
  return tonumber(clock[0]) * 1000 + tonumber(clock[1]) / 1000
end

local build, checked, sent, idle, due = request, false, 0, 0, nil
function request()
  if not checked then checked = true; return wrk.format() end -- wrk only parses the first, and never sends it
  local time = now()
  startedAt = startedAt or time
  if time < startedAt + ${seconds * 1000} and sent < ${limit ?? 'math.huge'} then
    sent = sent + 1
    return build()
  end
  idle = idle + 1
  if idle == ${connections} then
    endedAt = time
    wrk.thread:stop()
    ffi.C.kill(ffi.C.getpid(), 2)
  end
  return ''
end

if ${Boolean(rate)} then
  function delay()
    due = (due or now()) - math.log(1 - math.random()) * ${1000 / (rate ?? 1)}
    return math.max(0, due - now())
  end
end

local thread
function setup(only) thread = only end
function done(summary, latency)
  local errors, first = summary.errors, thread:get('startedAt') or 0
  print(string.format(
    '{"requests":%d,"non2xx":%d,"socketErrors":%d,"startedAt":%f,"seconds":%f,"p50Ms":%f,"p99Ms":%f}',
    summary.requests, errors.status, errors.connect + errors.read + errors.write + errors.timeout,
    first, ((thread:get('endedAt') or now()) - first) / 1000,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000))
end`;

export async function wrk(load: Load): Promise<LoadResult> {
  const folder = makeTempFolder('wrk');
  try {
    const script = join(folder, 'load.lua');
    writeFileSync(script, `${load.script}\n${driver(load)}`);
    const duration = Math.ceil(load.seconds) + GRACE_SECONDS;
    const options = [
      '-t1',
      `-c${load.connections}`,
      `-d${duration}s`,
      `--timeout=${GRACE_SECONDS}s`,
      '-s',
      script,
    ];
    const run = new PaybeltProcess('wrk', [...options, load.url, '--', ...(load.args ?? [])], {}, folder);
    await run.exited;
    const summary = run.stdout.match(/^\{"requests".*/m);
    if (!summary || run.stderr) throw new Error(`wrk failed:\n${run.output}`);
    return JSON.parse(summary[0]);
  } finally {
    removeFolder(folder);
  }
}
