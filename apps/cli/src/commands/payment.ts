import type { Page } from '#platform';
import type { PaymentView } from '#payments';
import { EXIT, print } from '../terminal/output.js';
import { table } from '../terminal/table.js';
import { GatewayClient, type GatewayOptions } from './gateway-client.js';

/** One that is not stored yet has only an id and a status. */
type Found = Partial<PaymentView> & { id: string; status: string };
type TimelineEntry = { at: string; type: string } & Record<string, unknown>;

export async function payment(query: string, options: GatewayOptions & { cursor?: string }): Promise<void> {
  const gateway = new GatewayClient(options);
  const search = { q: query.trim(), cursor: options.cursor };
  const { data, next_cursor } = await gateway.get<Page<Found>>('/admin/payments/search', search);
  const [first] = data;
  const events =
    data.length === 1 && first.payment_id !== undefined
      ? (await gateway.get<{ data: TimelineEntry[] }>(`/payments/${first.id}/events`)).data
      : undefined;
  print(options, { data, events, next_cursor }, () => {
    if (data.length === 0) return ['No payment matches that.'];
    if (data.length === 1) return [fields(first), ...(events ? ['', timeline(events)] : [])];
    return [overview(data), ...(next_cursor ? [`There are more: add --cursor ${next_cursor}`] : [])];
  });
  if (data.length === 0) process.exitCode = EXIT.problem;
}

function fields(found: Found): string {
  const present = Object.entries(found).filter(([, value]) => value !== null);
  return table(
    [],
    present.map(([name, value]) => [name, asText(value)]),
  );
}

function timeline(events: TimelineEntry[]): string {
  const rows = events.map(({ at, type, event_id: _, ...details }) => {
    const present = Object.entries(details).filter(([, value]) => value !== null);
    return [at, type, present.map(([name, value]) => `${name}=${asText(value)}`).join(' ')];
  });
  return table(['AT', 'EVENT', ''], rows);
}

function overview(payments: Found[]): string {
  return table(
    ['ID', 'DATE', 'STATUS', 'AMOUNT', 'CURRENCY', 'PAYER', 'REFERENCE'],
    payments.map((each) => [
      each.id,
      each.payment_date,
      each.status,
      each.amount,
      each.currency,
      [each.first_name, each.last_name].join(' ').trim(),
      each.payment_ref_no,
    ]),
  );
}

function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}
