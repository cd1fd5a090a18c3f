import { KeptCommits, type SuspectPeriodView } from '#payments';
import { type List, queueConnection, RedisQueueClient } from '#platform';
import { QUEUE_LAYOUT } from '#topology';
import { CommandError, EXIT, type OutputOptions, print } from '../terminal/output.js';
import { printable, table } from '../terminal/table.js';
import { settingsBesideUp } from '../up/shared-settings.js';
import { GatewayClient, type GatewayOptions } from './gateway-client.js';

const PATH = '/admin/suspect-periods';

export async function listSuspectPeriods(options: GatewayOptions): Promise<void> {
  const { data } = await new GatewayClient(options).get<List<SuspectPeriodView>>(PATH);
  const rows = data.map(({ id, from, to, cause, provider, closed_at }) => [
    id,
    from,
    to,
    cause,
    provider,
    closed_at,
  ]);
  print(options, { data }, () => [
    rows.length
      ? table(['ID', 'FROM', 'TO', 'CAUSE', 'PROVIDER', 'CLOSED'], rows)
      : 'There are no suspect periods.',
    ...data.flatMap(({ id, to_do }) => (to_do ? ['', printable(`${id}: ${to_do}`)] : [])),
  ]);
}

export async function closeSuspectPeriod(id: string, options: GatewayOptions): Promise<void> {
  const path = `${PATH}/${encodeURIComponent(id)}/close`;
  const period = await new GatewayClient(options).post<SuspectPeriodView>(path, {});
  print(options, period, () => [`Closed ${period.id}.`]);
}

export async function discardCommits(options: OutputOptions & { yes?: boolean }): Promise<void> {
  if (!options.yes) {
    throw new CommandError('Commits that MySQL lacks will not be put back. Add --yes to go on.', EXIT.usage);
  }
  const queue = new RedisQueueClient(queueConnection(settingsBesideUp(), QUEUE_LAYOUT));
  const count = await new KeptCommits(queue).discard().finally(() => queue.close());
  print(options, { count }, () => [`Discarded ${count.toLocaleString('en-US')}.`]);
}
