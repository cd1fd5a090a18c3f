import { Duration } from 'luxon';
import type { QueueStats } from '#queue';
import { type QueueState, stateOf } from './queue-state.js';
import type { SystemProblemView } from './status.dto.js';

const STATE_PROBLEMS = [
  { kind: 'no_consumer', severity: 'critical', summary: 'Nobody is consuming.' },
  { kind: 'behind', severity: 'warning', summary: 'Falling behind.' },
  { kind: 'paused', severity: 'warning', summary: 'Paused.' },
] as const satisfies (Omit<SystemProblemView, 'detail'> & { kind: QueueState })[];

/** One problem for each kind of trouble, naming its queues. With no processor, that alone explains unserved ones. */
export function queueProblems(queues: QueueStats[], hasProcessor: boolean): SystemProblemView[] {
  const problems: SystemProblemView[] = STATE_PROBLEMS.flatMap((problem) => {
    const troubled = queues.filter((queue) => stateOf(queue) === problem.kind);
    if (troubled.length === 0 || (problem.kind === 'no_consumer' && !hasProcessor)) return [];
    return { ...problem, detail: troubled.map(describeBacklog).join(' ') };
  });
  const dead = queues.filter(({ dead }) => dead > 0).map(describeDeadLetters);
  if (dead.length > 0) {
    const detail = `${dead.join(' ')} Replay or discard them.`;
    problems.push({ kind: 'dead_letters', severity: 'warning', summary: 'There are dead letters.', detail });
  }
  return problems;
}

function describeDeadLetters({ queue, dead, droppedDeadLetters: dropped }: QueueStats): string {
  return `${queue} has ${count(dead)}${dropped > 0 ? `, and has dropped ${count(dropped)} for lack of room` : ''}.`;
}

function describeBacklog({ queue, waiting, active, oldestAgeMs }: QueueStats): string {
  if (waiting + active === 0) return `${queue} is empty.`;
  const age = Duration.fromObject({ seconds: Math.ceil(oldestAgeMs / 1000) }, { locale: 'en-US' });
  return `${queue} has ${count(waiting + active)} unfinished, the oldest for ${age.rescale().toHuman({ unitDisplay: 'short' }) || '0 sec'}.`;
}

function count(value: number): string {
  return value.toLocaleString('en-US');
}
