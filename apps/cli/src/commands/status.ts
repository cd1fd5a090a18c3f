import { EXIT, print } from '../terminal/output.js';
import { printable, table } from '../terminal/table.js';
import { GatewayClient, type GatewayOptions, type QueueStats } from './gateway-client.js';

const BEHIND_AFTER_MS = 60_000;

export async function status(options: GatewayOptions): Promise<void> {
  const gateway = new GatewayClient(options);
  const ready = (await gateway.call('GET', '/health/ready')).status === 200;
  const queues = ready ? await gateway.queues() : [];
  const problems = ready
    ? queues.flatMap(problemsOf)
    : ['The gateway is not ready: it cannot accept payments.'];
  print(options, { url: gateway.url, ready, queues, problems }, () => [
    ...(queues.length ? [queueTable(queues), ''] : []),
    ...(problems.length ? problems.map(printable) : [`All is well at ${gateway.url}.`]),
  ]);
  if (problems.length) process.exitCode = EXIT.problem;
}

function problemsOf({ queue, waiting, dead, paused, consumers, oldest_age_ms }: QueueStats): string[] {
  const problems = [];
  if (paused) problems.push(`${queue} is paused.`);
  else if (waiting && !consumers.length) problems.push(`${queue} has messages waiting and no consumer.`);
  else if ((oldest_age_ms ?? 0) > BEHIND_AFTER_MS) problems.push(`${queue} is more than a minute behind.`);
  if (dead) problems.push(`${queue} has dead letters: see \`paybelt dead-letters list ${queue}\`.`);
  return problems;
}

function queueTable(queues: QueueStats[]): string {
  return table(
    ['QUEUE', 'WAITING', 'ACTIVE', 'DELAYED', 'DEAD', 'OLDEST', 'CONSUMERS'],
    queues.map(({ queue, waiting, active, delayed, dead, oldest_age_ms, consumers }) => {
      const oldest = oldest_age_ms ? `${(oldest_age_ms / 1000).toFixed(1)} s` : null;
      return [queue, waiting, active, delayed, dead, oldest, consumers.length];
    }),
  );
}
