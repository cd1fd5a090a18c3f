import { type Commits, LAST_POSITION } from '#payments';
import { type QueueMessage, sqlValue } from '#platform';
import { LARGE_WEBHOOK_BYTES, type WebhookLabels } from '#topology';
import { firstRowsWithin } from '../storage/step-size.js';
import { skipRepeats } from '../storage/sql.js';

const COMMIT_BYTES = 2 ** 21;
const COLUMNS =
  'seq, id, source, scheme, delivery_id, event_type, payment_id, received_at, message_id, bytes, query, headers, body';

/** A webhook on its way from the queue into its row. */
export interface Arrival {
  id: string;
  labels: WebhookLabels;
  /** The first payment id in its body or query. */
  paymentId?: string;
  /** Roughly, of its row. */
  bytes: number;
  message: QueueMessage;
}

/** Inserts the webhooks that have no row yet. Their numbers are their commit's positions, in the order given. */
export async function insertWebhooks(
  commits: Commits,
  arrivals: Arrival[],
  onCommitted: () => void,
): Promise<void> {
  for (let done = 0; done < arrivals.length;) {
    const part = firstRowsWithin(arrivals.slice(done), COMMIT_BYTES);
    const binaries: Buffer[] = [];
    const rows = part.map((arrival, place) => {
      const { body } = arrival.message;
      // Base64 is a third shorter than the hex of a binary literal.
      const bodySql =
        body.length > LARGE_WEBHOOK_BYTES
          ? `@binary${binaries.push(body) - 1}`
          : `FROM_BASE64('${body.toString('base64')}')`;
      return rowSql(arrival, `${LAST_POSITION}-${part.length - 1 - place}`, bodySql);
    });
    const insert = `INSERT INTO webhook_events (${COLUMNS}) VALUES ${rows.join()} ${skipRepeats(['id'])}`;
    await commits.commit({ positions: rows.length, last: [insert], binaries, isWebhooks: true, onCommitted });
    done += part.length;
  }
}

function rowSql({ id, labels, paymentId, message }: Arrival, seqSql: string, bodySql: string): string {
  const payment = paymentId ? `x'${paymentId.slice('pay_'.length)}'` : 'NULL';
  return (
    `(${seqSql},x'${id.slice('wh_'.length)}',${sqlValue(labels.source)},${sqlValue(labels.scheme)},` +
    `${sqlValue(labels.id)},${sqlValue(labels.type)},${payment},${sqlValue(new Date(message.enqueuedAt))},` +
    `${sqlValue(message.id)},${message.body.length},${sqlValue(labels.query)},${sqlValue(labels.http)},${bodySql})`
  );
}
