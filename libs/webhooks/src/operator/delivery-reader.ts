import { Injectable } from '@nestjs/common';
import { In, IsNull } from 'typeorm';
import { Database, NotFoundError, type Page, type PageQuery, readKeysetPage } from '#platform';
import { EndpointReader } from '../endpoints/endpoint-reader.js';
import { Attempt, Delivery, type DeliveryStatus, type Endpoint } from '../storage/entities.js';
import type { AttemptView, DeliveryDetail, DeliveryView } from './delivery-view.js';
import { eventIdsOf } from '../outbound/event-body.js';
import { Feeds } from '../outbound/feeds.js';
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
    private readonly feeds: Feeds,
  ) {}

  /** Pending deliveries come in the order in which they will be sent, and all others newest first. */
  async deliveries(endpoint: Endpoint, query: DeliveryQuery): Promise<Page<DeliveryView>> {
    const { status } = query;
    const page = await this.database.run((manager) => {
      const rows = manager
        .createQueryBuilder(Delivery, 'delivery')
        .useIndex(status ? 'by_due' : 'by_endpoint')
        .where({ endpoint: endpoint.seq, ...(status && { status }) });
      if (status === 'pending') return readKeysetPage(rows, query, ['next_attempt_at', 'seq'], 'ASC');
      // Finished deliveries have no due time, but naming that column lets MySQL take the order from the index.
      if (status) rows.andWhere({ next_attempt_at: IsNull() }).orderBy('delivery.next_attempt_at', 'DESC');
      return readKeysetPage(rows, query, ['seq']);
    });
    return { ...page, data: page.data.map((delivery) => toView(delivery, endpoint)) };
  }

  attempts({ seq }: Endpoint, query: PageQuery): Promise<Page<AttemptView>> {
    return this.database.run(async (manager) => {
      const attempts = manager
        .createQueryBuilder(Attempt, 'attempt')
        .useIndex('by_endpoint')
        .where({ endpoint: seq });
      const page = await readKeysetPage(attempts, query, ['seq']);
      const deliveries = await manager.findBy(Delivery, {
        seq: In(page.data.map(({ delivery }) => delivery)),
      });
      const bySeq = new Map(deliveries.map((delivery) => [delivery.seq, delivery]));
      return {
        ...page,
        data: page.data.map((attempt) => toAttemptView(attempt, bySeq.get(attempt.delivery))),
      };
    });
  }

  async delivery(endpoint: Endpoint, eventId: string): Promise<DeliveryDetail> {
    const where = { endpoint: endpoint.seq, event_id: eventId };
    const row =
      /^[\w-]{1,100}$/.test(eventId) &&
      (await this.database.run((manager) => manager.findOneBy(Delivery, where)));
    if (!row) throw new NotFoundError('The endpoint has no delivery of this event');
    const [detail] = await this.withAttempts([row], [endpoint]);
    return {
      ...detail,
      body: row.body || (await this.feeds.events.find([eventId])).at(0)?.content.body?.toString(),
    };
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
