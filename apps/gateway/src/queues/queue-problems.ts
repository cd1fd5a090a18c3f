import { Duration } from 'luxon';
import type { QueueStats } from '#queue';
import { isFrozen, type QueueState, stateOf } from './queue-state.js';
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
  problems.push(...frozenConsumers(queues));
  const dead = queues.filter(({ dead }) => dead > 0).map(describeDeadLetters);
  if (dead.length > 0) {
    const detail = `${dead.join(' ')} Replay or discard them.`;
    problems.push({ kind: 'dead_letters', severity: 'warning', summary: 'There are dead letters.', detail });
  }
  return problems;
}

/** It is critical where no other consumer is left to do the work. */
function frozenConsumers(queues: QueueStats[]): SystemProblemView[] {
  const frozen = new Map(
    queues.flatMap(({ consumers }) => consumers.filter(isFrozen).map((each) => [each.id, each.silentMs!])),
  );
  if (frozen.size === 0) return [];
  const silences = [...frozen].map(([id, silentMs]) => `${id} has been silent for ${duration(silentMs)}.`);
  const isAlone = queues.some((queue) => stateOf(queue) === 'frozen');
  const effect = isAlone ? 'No other does its work.' : 'Others do its work.';
  const detail = `${silences.join(' ')} ${effect} Restart it.`;
  return [
    {
      kind: 'consumer_frozen',
      severity: isAlone ? 'critical' : 'warning',
      summary: 'A processor is frozen.',
      detail,
    },
  ];
}

function describeDeadLetters({ queue, dead, droppedDeadLetters: dropped }: QueueStats): string {
  return `${queue} has ${count(dead)}${dropped > 0 ? `, and has dropped ${count(dropped)} for lack of room` : ''}.`;
}

function describeBacklog({ queue, waiting, active, oldestAgeMs }: QueueStats): string {
  if (waiting + active === 0) return `${queue} is empty.`;
  return `${queue} has ${count(waiting + active)} unfinished, the oldest for ${duration(oldestAgeMs)}.`;
}

function duration(ms: number): string {
  const seconds = Duration.fromObject({ seconds: Math.ceil(ms / 1000) }, { locale: 'en-US' });
  return seconds.rescale().toHuman({ unitDisplay: 'short' }) || '0 sec';
}

function count(value: number): string {
  return value.toLocaleString('en-US');
}
