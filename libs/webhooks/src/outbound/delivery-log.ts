import { Injectable } from '@nestjs/common';
import { Database } from '#platform';
import type { Attempt, Delivery, DeliveryStatus } from '../storage/entities.js';
import { below, MAX_PAGE_SIZE, type Page, type PageQuery, readPage } from '../storage/page.js';
import { dateLiteral } from '../storage/sql.js';
import { isSuccess } from './courier.js';

const LOGGED_ATTEMPTS = 100;

export interface DeliveryView extends Pick<
  Delivery,
  'event_id' | 'event_type' | 'status' | 'attempts' | 'created_at' | 'next_attempt_at'
> {
  endpoint_id: string;
  url: string;
}

export interface DeliveryStory extends DeliveryView {
  attempt_log: AttemptView[];
  body?: string;
}

export interface AttemptView extends Pick<Attempt, 'duration_ms' | 'status_code' | 'error' | 'response'> {
  event_id: string | null;
  event_type: string | null;
  at: Date;
  succeeded: boolean;
}

type DeliveryRow = DeliveryView & { seq: string };
type AttemptRow = Omit<AttemptView, 'succeeded'> & Pick<Attempt, 'seq' | 'delivery'>;

/** Reads outbound deliveries and their attempts. Each query names its index, so that none can turn into a scan. */
@Injectable()
export class DeliveryLog {
  constructor(private readonly database: Database) {}

  deliveries(endpoint: number, query: PageQuery & { status?: DeliveryStatus }): Promise<Page<DeliveryView>> {
    const read = (limit: number): Promise<DeliveryRow[]> =>
      this.database.query(
        `${selectDeliveries(query.status ? 'by_due' : 'by_endpoint')} d.endpoint = ${endpoint} AND ${pageOf(query)} LIMIT ${limit}`,
      );
    return readPage(query, read, showDelivery, ({ seq, next_attempt_at }) =>
      query.status === 'pending' ? `${seq}-${next_attempt_at!.getTime()}` : seq,
    );
  }

  attempts(endpoint: number, query: PageQuery): Promise<Page<AttemptView>> {
    const read = (limit: number): Promise<AttemptRow[]> =>
      this.database.query(
        `${selectAttempts('by_endpoint')} a.endpoint = ${endpoint} AND ${below(query, 'a.seq')} ORDER BY a.seq DESC LIMIT ${limit}`,
      );
    return readPage(query, read, showAttempt);
  }

  async delivery(endpoint: number, eventId: string): Promise<DeliveryStory | undefined> {
    const rows = await this.database.query<DeliveryRow[]>(
      `${selectDeliveries('by_event', ', d.body')} d.event_id = ? AND d.endpoint = ?`,
      [eventId, endpoint],
    );
    return (await this.withAttempts(rows))[0];
  }

  /** A payment's event ids start with the digits of its own, which saves every delivery an index entry. */
  async ofPayment(paymentId: string): Promise<DeliveryStory[]> {
    const prefix = paymentId.toLowerCase().replace('pay_', 'evt_');
    const rows = await this.database.query<DeliveryRow[]>(
      `${selectDeliveries('by_event')} d.event_id > ? AND d.event_id < ? ORDER BY d.seq DESC LIMIT ${MAX_PAGE_SIZE}`,
      [prefix, `${prefix}~`],
    );
    return this.withAttempts(rows);
  }

  private async withAttempts(deliveries: DeliveryRow[]): Promise<DeliveryStory[]> {
    if (deliveries.length === 0) return [];
    const attempts = await this.database.query<AttemptRow[]>(
      `${selectAttempts('by_delivery')} a.delivery IN (${deliveries.map(({ seq }) => seq).join()}) ORDER BY a.seq DESC`,
    );
    return deliveries.map((row) => ({
      ...showDelivery(row),
      attempt_log: attempts
        .filter(({ delivery }) => delivery === row.seq)
        .slice(0, LOGGED_ATTEMPTS)
        .map(showAttempt),
    }));
  }
}

function selectDeliveries(index: string, more = ''): string {
  return `SELECT d.seq, e.id AS endpoint_id, e.url, d.event_id, d.event_type, d.status, d.attempts, d.created_at,
      d.next_attempt_at ${more}
    FROM outbound_deliveries d FORCE INDEX (${index}) STRAIGHT_JOIN outbound_endpoints e ON e.seq = d.endpoint
    WHERE e.status <> 'deleted' AND`;
}

function selectAttempts(index: string): string {
  return `SELECT a.seq, a.delivery, d.event_id, d.event_type, a.started_at AS at, a.duration_ms, a.status_code,
      a.error, a.response
    FROM outbound_attempts a FORCE INDEX (${index}) LEFT JOIN outbound_deliveries d ON d.seq = a.delivery WHERE`;
}

/** Pending deliveries come in the order in which they will be sent, all others newest first. */
function pageOf(query: PageQuery & { status?: DeliveryStatus }): string {
  if (!query.status) return `${below(query, 'd.seq')} ORDER BY d.seq DESC`;
  if (query.status !== 'pending') {
    return `d.status = '${query.status}' AND d.next_attempt_at IS NULL AND ${below(query, 'd.seq')}
      ORDER BY d.next_attempt_at DESC, d.seq DESC`;
  }
  const [seq, time = 0] = (query.cursor ?? '0').split('-').map(Number);
  const due = dateLiteral(time);
  return `d.status = 'pending' AND (d.next_attempt_at > ${due} OR d.next_attempt_at = ${due} AND d.seq > ${seq})
    ORDER BY d.next_attempt_at, d.seq`;
}

function showDelivery({ seq: _, ...view }: DeliveryRow): DeliveryView {
  return view;
}

function showAttempt({ seq: _seq, delivery: _delivery, ...view }: AttemptRow): AttemptView {
  return { ...view, succeeded: isSuccess(view.status_code) };
}
