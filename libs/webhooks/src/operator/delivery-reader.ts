import { Injectable } from '@nestjs/common';
import { type EntityManager, In, IsNull, LessThan, type SelectQueryBuilder } from 'typeorm';
import { EventReader } from '#payments';
import { Database, invalidCursor, NotFoundError, type Page, type PageQuery, readPage } from '#platform';
import { EndpointReader } from '../endpoints/endpoint-reader.js';
import { Attempt, Delivery, type DeliveryStatus, type Endpoint } from '../storage/entities.js';
import { seqBelow } from '../storage/paging.js';
import type { AttemptView, DeliveryDetail, DeliveryView } from './delivery-view.js';
import { eventBody, eventIdsOf } from '../outbound/event-body.js';
import { isSuccess } from '../outbound/webhook-http-client.js';

const SHOWN_ATTEMPTS = 100;
const SHOWN_PER_PAYMENT = 200;

type DeliveryQuery = PageQuery & { status?: DeliveryStatus };

/** Reads outbound deliveries and their attempts. Each list names its index, so that none can turn into a scan. */
@Injectable()
export class DeliveryReader {
  constructor(
    private readonly database: Database,
    private readonly endpoints: EndpointReader,
    private readonly events: EventReader,
  ) {}

  deliveries(endpoint: Endpoint, query: DeliveryQuery): Promise<Page<DeliveryView>> {
    return readPage(query, {
      read: (take) =>
        this.database.run((manager) => deliveryPage(manager, endpoint, query).limit(take).getMany()),
      cursorOf: ({ seq, next_attempt_at }) =>
        query.status === 'pending' ? `${seq}-${next_attempt_at!.getTime()}` : seq,
      toItem: (delivery) => toView(delivery, endpoint),
    });
  }

  attempts({ seq }: Endpoint, query: PageQuery): Promise<Page<AttemptView>> {
    const read = async (manager: EntityManager, take: number): Promise<[Attempt, Delivery?][]> => {
      const attempts = await manager
        .createQueryBuilder(Attempt, 'attempt')
        .useIndex('by_endpoint')
        .where({ endpoint: seq, seq: LessThan(seqBelow(query)) })
        .orderBy('attempt.seq', 'DESC')
        .limit(take)
        .getMany();
      const deliveries = await manager.findBy(Delivery, {
        seq: In(attempts.map(({ delivery }) => delivery)),
      });
      const bySeq = new Map(deliveries.map((delivery) => [delivery.seq, delivery]));
      return attempts.map((attempt) => [attempt, bySeq.get(attempt.delivery)]);
    };
    return readPage(query, {
      read: (take) => this.database.run((manager) => read(manager, take)),
      cursorOf: ([attempt]) => attempt.seq,
      toItem: (pair) => toAttemptView(...pair),
    });
  }

  async delivery(endpoint: Endpoint, eventId: string): Promise<DeliveryDetail> {
    const where = { endpoint: endpoint.seq, event_id: eventId };
    const row =
      /^[\w-]{1,100}$/.test(eventId) &&
      (await this.database.run((manager) => manager.findOneBy(Delivery, where)));
    if (!row) throw new NotFoundError('The endpoint has no delivery of this event');
    const [detail] = await this.withAttempts([row], [endpoint]);
    return { ...detail, body: row.body || (await this.events.findByIds([eventId])).map(eventBody)[0] };
  }

  async ofPayment(paymentId: string): Promise<DeliveryDetail[]> {
    const rows = await this.database.run((manager) =>
      manager
        .createQueryBuilder(Delivery, 'delivery')
        .useIndex('by_event')
        .where({ event_id: eventIdsOf(paymentId) })
        .orderBy('delivery.seq', 'DESC')
        .limit(SHOWN_PER_PAYMENT)
        .getMany(),
    );
    return this.withAttempts(rows, await this.endpoints.all());
  }

  /** Leaves out the deliveries of other endpoints, such as deleted ones. */
  private async withAttempts(deliveries: Delivery[], endpoints: Endpoint[]): Promise<DeliveryDetail[]> {
    const attempts = await this.database.run((manager) =>
      manager.findBy(Attempt, { delivery: In(deliveries.map(({ seq }) => seq)) }),
    );
    attempts.sort((a, b) => Number(b.seq) - Number(a.seq));
    return deliveries.flatMap((delivery) => {
      const endpoint = endpoints.find(({ seq }) => seq === delivery.endpoint);
      const own = attempts.filter((attempt) => attempt.delivery === delivery.seq).slice(0, SHOWN_ATTEMPTS);
      const attempt_log = own.map((attempt) => toAttemptView(attempt, delivery));
      return endpoint ? { ...toView(delivery, endpoint), attempt_log } : [];
    });
  }
}

/** Pending deliveries come in the order in which they will be sent, and all others newest first. */
function deliveryPage(
  manager: EntityManager,
  { seq }: Endpoint,
  query: DeliveryQuery,
): SelectQueryBuilder<Delivery> {
  const { status, cursor = '0-0' } = query;
  const builder = manager
    .createQueryBuilder(Delivery, 'd')
    .useIndex(status ? 'by_due' : 'by_endpoint')
    .where({ endpoint: seq, ...(status && { status }) });
  if (status !== 'pending') {
    if (status) builder.andWhere({ next_attempt_at: IsNull() }).orderBy('d.next_attempt_at', 'DESC');
    return builder.andWhere({ seq: LessThan(seqBelow(query)) }).addOrderBy('d.seq', 'DESC');
  }
  const [, after, time] = /^(\d{1,15})-(\d{1,14})$/.exec(cursor) ?? [];
  if (!after) throw invalidCursor();
  return builder
    .andWhere('(d.next_attempt_at > :due OR d.next_attempt_at = :due AND d.seq > :after)', {
      due: new Date(Number(time)),
      after: Number(after),
    })
    .orderBy({ 'd.next_attempt_at': 'ASC', 'd.seq': 'ASC' });
}

function toView(delivery: Delivery, { id, url }: Endpoint): DeliveryView {
  const { event_id, event_type, status, attempts, created_at, next_attempt_at } = delivery;
  return { endpoint_id: id, url, event_id, event_type, status, attempts, created_at, next_attempt_at };
}

function toAttemptView(attempt: Attempt, delivery?: Delivery): AttemptView {
  const { started_at: at, duration_ms, status_code, error, response } = attempt;
  const { event_id = null, event_type = null } = delivery ?? {};
  return {
    event_id,
    event_type,
    at,
    duration_ms,
    succeeded: isSuccess(status_code),
    status_code,
    error,
    response,
  };
}
