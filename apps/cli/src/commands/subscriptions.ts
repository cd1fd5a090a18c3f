import type { List } from '#platform';
import type { CountView } from '../../../gateway/src/queues/queues.dto.js';
import type { SubscriptionView } from '../../../gateway/src/queues/subscriptions.dto.js';
import { CommandError, EXIT, print } from '../terminal/output.js';
import { printable, table } from '../terminal/table.js';
import { GatewayClient, type GatewayOptions } from './gateway-client.js';

const pathOf = (...names: string[]): string =>
  `/admin/subscriptions/${names.map(encodeURIComponent).join('/')}`;

export async function listSubscriptions(options: GatewayOptions): Promise<void> {
  const { data } = await new GatewayClient(options).get<List<SubscriptionView>>('/admin/subscriptions');
  const rows = data.map(({ exchange, queue, waiting, consumers, full, topics }) => [
    exchange,
    queue,
    waiting,
    consumers,
    full ? 'yes' : 'no',
    topics.join(' '),
  ]);
  print(options, { data }, () => [
    rows.length
      ? table(['EXCHANGE', 'QUEUE', 'WAITING', 'CONSUMERS', 'FULL', 'TOPICS'], rows)
      : 'There are no subscriptions.',
  ]);
}

export async function purge(
  exchange: string,
  queue: string,
  options: GatewayOptions & { yes?: boolean },
): Promise<void> {
  if (!options.yes)
    throw new CommandError('Its listener will never get these messages. Add --yes to go on.', EXIT.usage);
  const { count } = await new GatewayClient(options).post<CountView>(
    `${pathOf(exchange, queue)}/purge`,
    {},
    { timeout: 0 },
  );
  print(options, { count }, () => [`Deleted ${count.toLocaleString('en-US')}.`]);
}

export async function unbind(
  exchange: string,
  queue: string,
  options: GatewayOptions & { purge?: boolean },
): Promise<void> {
  const gateway = new GatewayClient(options);
  await gateway.delete(`${pathOf(exchange, queue)}?purge=${options.purge ?? false}`);
  const { data } = await gateway.get<List<SubscriptionView>>('/admin/subscriptions');
  const others = data.filter((each) => each.queue === queue).map((each) => each.exchange);
  print(options, { unbound: true }, () => [
    others.length
      ? printable(`Unbound. The queue is kept, since it is bound to ${others.join(', ')}.`)
      : 'Unbound.',
  ]);
}
