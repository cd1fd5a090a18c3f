import type { Page } from '#platform';
import type { CauseSummaryView, DeadLetterView } from '../../../gateway/src/queues/dead-letters.dto.js';
import type { QueueView } from '../../../gateway/src/queues/queues.dto.js';
import { CommandError, EXIT, print } from '../terminal/output.js';
import { withProgress } from '../terminal/progress.js';
import { printable, table } from '../terminal/table.js';
import { GatewayClient, type GatewayOptions } from './gateway-client.js';

export interface ListOptions extends GatewayOptions {
  cause?: string;
  cursor?: string;
  limit: number;
}

export interface SettleOptions extends GatewayOptions {
  cause?: string;
  all?: boolean;
  yes?: boolean;
}

const pathOf = (queue: string): string => `/admin/queues/${encodeURIComponent(queue)}`;

export async function listCauses(options: GatewayOptions): Promise<void> {
  const gateway = new GatewayClient(options);
  const causes: (CauseSummaryView['data'][number] & { queue: string })[] = [];
  const omissions: string[] = [];
  for (const { queue } of (await gateway.queues()).filter(({ dead }) => dead > 0)) {
    const { data, total_causes } = await gateway.get<CauseSummaryView>(`${pathOf(queue)}/causes`);
    causes.push(...data.map((cause) => ({ queue, ...cause })));
    if (total_causes > data.length)
      omissions.push(`${queue} has more causes than these ${data.length} largest.`);
  }
  const rows = causes.map((each) => [
    each.queue,
    each.count,
    each.cause,
    each.label + (each.label_cut ? '…' : ''),
  ]);
  print(options, { data: causes }, () => [
    rows.length ? table(['QUEUE', 'COUNT', 'CAUSE', 'ERROR'], rows) : 'There are no dead letters.',
    ...omissions.map(printable),
  ]);
}

export async function listLetters(queue: string, options: ListOptions): Promise<void> {
  const gateway = new GatewayClient(options);
  const { cause, cursor, limit } = options;
  await statsOf(gateway, queue);
  const page = await gateway.get<Page<DeadLetterView>>(`${pathOf(queue)}/dead-letters`, {
    cause,
    cursor,
    limit,
  });
  print(options, page, () => [
    ...page.data.flatMap(({ id, failed_at, attempts, error, preview }) =>
      [
        `${id}  failed ${failed_at}, attempt ${attempts}`,
        `  ${error.name}: ${error.message}`,
        `  ${preview.length > 200 ? `${preview.slice(0, 200)}…` : preview}`,
      ].map(printable),
    ),
    ...(page.data.length ? [] : ['There are no such dead letters.']),
    ...(page.next_cursor ? [`There are more: add --cursor ${page.next_cursor}`] : []),
  ]);
}

export async function settle(
  action: 'replay' | 'discard',
  queue: string,
  ids: string[],
  options: SettleOptions,
): Promise<void> {
  const { cause, all, yes } = options;
  if ([ids.length, cause, all].filter(Boolean).length !== 1) {
    throw new CommandError('Choose the dead letters in one way: by ids, by --cause or by --all.', EXIT.usage);
  }
  if (action === 'discard' && !yes) {
    throw new CommandError('A discarded message is gone for ever. Add --yes to go on.', EXIT.usage);
  }
  const gateway = new GatewayClient(options);
  await statsOf(gateway, queue);
  const selection = all ? { all } : cause ? { cause } : { ids: [...new Set(ids)] };
  const { count } = await withProgress(
    async () =>
      `${(await statsOf(gateway, queue)).dead.toLocaleString('en-US')} dead letters are left in ${queue}`,
    () =>
      gateway.post<{ count: number }>(`${pathOf(queue)}/dead-letters/${action}`, selection, { timeout: 0 }),
  );
  const expected = selection.ids?.length ?? (cause ? 1 : 0);
  print(options, { count }, () => [
    `${action === 'replay' ? 'Replayed' : 'Discarded'} ${count.toLocaleString('en-US')}.`,
    ...(count < expected
      ? [cause ? 'No dead letter has that cause.' : `Not found: ${expected - count}.`]
      : []),
  ]);
  if (count < expected) process.exitCode = EXIT.problem;
}

/** Throws for an unknown queue, so that a misspelt name does not pass for an empty one. */
async function statsOf(gateway: GatewayClient, queue: string): Promise<QueueView> {
  const queues = await gateway.queues();
  const stats = queues.find((known) => known.queue === queue);
  if (stats) return stats;
  throw new Error(
    `There is no queue "${queue}". There are: ${queues.map((known) => known.queue).join(', ')}.`,
  );
}
