// Repeats one measurement from the start of a process, and prints the figures: `new-process.js WORK CONTENDER URL RUNS`.
import { CONTENDERS } from './contenders.js';
import { lateness } from './lateness.js';
import { enqueuesPerSecond } from './load.js';

const ENQUEUES = 50_000;

const [work, name, url, runs] = process.argv.slice(2);
const contender = CONTENDERS[name as keyof typeof CONTENDERS];

async function measure() {
  if (work === 'lateness') {
    const { p99, earliest } = await lateness(contender, url, 'delays');
    if (earliest < 0) throw new Error('A message came early');
    return p99;
  }
  const producer = await contender.producer(url, 'enqueues');
  return enqueuesPerSecond(producer, ENQUEUES).finally(() => producer.close());
}

const figures: number[] = [];
while (figures.length < Number(runs)) figures.push(await measure());
console.log(JSON.stringify(figures));
