import type { QueueView } from '../../../gateway/src/queues/queues.dto.js';
import type { SystemStatusView } from '../../../gateway/src/queues/status.dto.js';
import { EXIT, print } from '../terminal/output.js';
import { printable, table } from '../terminal/table.js';
import { GatewayClient, type GatewayOptions } from './gateway-client.js';

export async function status(options: GatewayOptions & { dismissRestore?: boolean }): Promise<void> {
  const gateway = new GatewayClient(options);
  if (options.dismissRestore) await gateway.delete('/admin/payments/restore-notice');
  const { problems: found, kept_commits } = await gateway.get<SystemStatusView>('/admin/status');
  const ready = !found.some(({ kind }) => kind.startsWith('redis'));
  const queues = ready ? await gateway.queues() : [];
  const problems = found.map(({ summary, detail }) => `${summary} ${detail}`);
  print(options, { url: gateway.url, ready, queues, problems, kept_commits }, () => [
    ...(queues.length ? [queueTable(queues), ''] : []),
    ...(kept_commits?.since
      ? [`Redis can put back what MySQL has stored since ${String(kept_commits.since)}.`]
      : []),
    ...(problems.length ? problems.map(printable) : [`All is well at ${gateway.url}.`]),
  ]);
  if (problems.length) process.exitCode = EXIT.problem;
}

function queueTable(queues: QueueView[]): string {
  return table(
    ['QUEUE', 'WAITING', 'ACTIVE', 'DELAYED', 'DEAD', 'OLDEST', 'CONSUMERS'],
    queues.map(({ queue, waiting, active, delayed, dead, oldest_age_ms, consumers }) => {
      const oldest = oldest_age_ms ? `${(oldest_age_ms / 1000).toFixed(1)} s` : null;
      return [
        queue,
        waiting,
        active,
        delayed,
        dead,
        oldest,
        consumers.filter(({ frozen }) => !frozen).length,
      ];
    }),
  );
}
