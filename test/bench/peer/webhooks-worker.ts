// Stores received webhooks, and sends events. Each endpoint has a queue of its own, so that none can delay another.
import { createHmac, hash } from 'node:crypto';
import { type Job, Worker } from 'bullmq';
import { Pool } from 'undici';
import { InsertBatcher } from './insert-batcher.js';
import { pool } from './pool.js';
import { workerOptions } from './tuning.js';

const { REDIS_URL, WEBHOOK_SECRET, ENDPOINT_URLS, JOBS_AT_ONCE } = process.env;
const CALLS_IN_FLIGHT = 50;

function batcher(table: string, columns: string) {
  const sql = `INSERT INTO ${table} (${columns}) VALUES ? ON DUPLICATE KEY UPDATE seq = seq`;
  return new InsertBatcher<unknown[]>((rows) => pool.query(sql, [rows]));
}

const events = batcher(
  'webhook_events',
  'id, source, scheme, delivery_id, event_type, received_at, message_id, bytes, headers, body',
);
const deliveries = batcher(
  'outbound_deliveries',
  'endpoint, event_id, event_type, status, attempts, created_at, body',
);
const attempts = batcher('outbound_attempts', 'endpoint, delivery, started_at, duration_ms, status_code');

function store({ id, timestamp, data: { type, headers, body } }: Job) {
  const key = hash('md5', `stripe/${id}`, 'buffer');
  return events.add([
    key,
    'stripe',
    'stripe',
    id,
    type,
    new Date(timestamp),
    id,
    body.length,
    JSON.stringify(headers),
    body,
  ]);
}

/** The job is the pending delivery, so its row is written only once, with the outcome. */
function sender(endpoint: number, { origin, pathname }: URL) {
  const connections = new Pool(origin, { connections: CALLS_IN_FLIGHT, headersTimeout: 15_000 });
  return async ({ id, data: event }: Job) => {
    const [startedAt, body] = [new Date(), JSON.stringify(event)];
    const time = String(Math.floor(startedAt.getTime() / 1000));
    const signature = createHmac('sha256', WEBHOOK_SECRET!).update(`${id}.${time}.${body}`).digest('base64');
    const headers = {
      'webhook-id': id,
      'webhook-timestamp': time,
      'webhook-signature': `v1,${signature}`,
      'content-type': 'application/json',
    };
    const status = await new Promise<number>((resolve, reject) => {
      let statusCode = 0;
      connections.dispatch(
        { method: 'POST', path: pathname, headers, body },
        {
          onRequestStart() {},
          onResponseStart: (_, code) => (statusCode = code),
          onResponseEnd: () => resolve(statusCode),
          onResponseError: (_, error) => reject(error),
        },
      );
    });
    await Promise.all([
      attempts.add([endpoint, event.data.payment_id, startedAt, Date.now() - startedAt.getTime(), status]),
      status < 300 && deliveries.add([endpoint, id, event.type, 'succeeded', 1, startedAt, body]),
    ]);
    if (status >= 300) throw new Error(`The endpoint answered ${status}`);
  };
}

const urls = ENDPOINT_URLS?.split(',');
// More jobs than calls run at once, so that waiting for a shared INSERT leaves no connection idle.
const workers = urls?.map(
  (url, place) =>
    new Worker(
      `endpoint-${urls.length}-${place}`,
      sender(place, new URL(url)),
      workerOptions(REDIS_URL!, urls.length > 1 ? 100 : 300),
    ),
) ?? [new Worker('webhooks', store, workerOptions(REDIS_URL!, Number(JOBS_AT_ONCE ?? 300)))];
await Promise.all(workers.map((worker) => worker.waitUntilReady()));
console.log('ready');
