import type { PaymentView } from '#topology';
import { EXIT, print } from '../terminal/output.js';
import { table } from '../terminal/table.js';
import { GatewayClient, type GatewayOptions } from './gateway-client.js';

/** One that is not stored yet has only an id and a status. */
type Found = Partial<PaymentView> & { id: string; status: string };
type TimelineEntry = { at: string; type: string } & Record<string, unknown>;

export async function payment(query: string, options: GatewayOptions): Promise<void> {
  const gateway = new GatewayClient(options);
  const { data } = await gateway.get<{ data: Found[] }>('/admin/payments/search', { q: query.trim() });
  const [first] = data;
  const events =
    data.length === 1 && first.payment_id !== undefined
      ? (await gateway.get<{ data: TimelineEntry[] }>(`/payments/${first.id}/events`)).data
      : undefined;
  print(options, { data, events }, () => {
    if (data.length === 0) return ['No payment has that id, reference, idempotency key or provider id.'];
    return data.length === 1 ? [fields(first), ...(events ? ['', timeline(events)] : [])] : [overview(data)];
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
    ['ID', 'DATE', 'STATUS', 'AMOUNT', 'CURRENCY', 'REFERENCE'],
    payments.map((each) => [
      each.id,
      each.payment_date,
      each.status,
      each.amount,
      each.currency,
      each.payment_ref_no,
    ]),
  );
}

function asText(value: unknown): string {
  return typeof value === 'string' ? value : JSON.stringify(value);
}
