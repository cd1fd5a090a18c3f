// One contender's consumer in a process of its own: `consumer-process.js CONTENDER URL QUEUES`.
import { writeSync } from 'node:fs';
import { CONTENDERS, startListeners } from './contenders.js';

const [name, url, list] = process.argv.slice(2) as [keyof typeof CONTENDERS, string, string];
const queues = list.split(',');

function handle({ blockMs }: { blockMs?: number }) {
  writeSync(1, 'started\n');
  if (blockMs === undefined) return new Promise(() => undefined);
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, blockMs);
  writeSync(1, 'unblocked\n');
}

if (name === 'paybelt') await startListeners(url, queues, handle);
else await Promise.all(queues.map((queue) => CONTENDERS[name].consumer(url, queue, handle)));
writeSync(1, 'listening\n');
