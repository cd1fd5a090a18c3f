// Stores and forwards received webhooks, and sends events. Each endpoint has a queue of its own, so that none can delay another.
import { createHmac, hash } from 'node:crypto';
import { type Job, Queue, Worker } from 'bullmq';
import { Pool } from 'undici';
import { InsertBatcher } from './insert-batcher.js';
import { pool } from './pool.js';
import { queueOptions, workerOptions } from './tuning.js';
import { endpointQueueName, eventJob } from './webhook-events.js';

const {
  REDIS_URL,
  WEBHOOK_SECRET,
  ENDPOINT_URLS,
  FORWARD_URL,
  PEER_CONCURRENCY = 100,
  CONCURRENCY_SCALE = 1,
} = process.env;
const CALLS_IN_FLIGHT = 50;

function batcher(table: string, columns: string, key = 'seq') {
  const sql = `INSERT INTO ${table} (${columns}) VALUES ? ON DUPLICATE KEY UPDATE ${key} = ${key}`;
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
const payments = batcher(
  'payments',
  'id, payment_date, first_name, last_name, payment_mode, payment_ref_no, amount',
  'id',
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

interface Call {
  id: string;
  type: string;
  body: string;
  headers: Record<string, string>;
  /** What the delivery's row keeps of the body. */
  storedBody: string;
}

/** The job is the pending delivery, so its row is written only once, with the outcome. */
function caller(endpoint: number, { origin, pathname }: URL) {
  const connections = new Pool(origin, { connections: CALLS_IN_FLIGHT, headersTimeout: 15_000 });
  let delivery = 0;
  return async ({ id, type, body, headers: own, storedBody }: Call) => {
    const startedAt = new Date();
    const time = String(Math.floor(startedAt.getTime() / 1000));
    const signature = createHmac('sha256', WEBHOOK_SECRET!)
      .update(`${id}.${time}.`)
      .update(body)
      .digest('base64');
    const headers = {
      'webhook-id': id,
      'webhook-timestamp': time,
      'webhook-signature': `v1,${signature}`,
      ...own,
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
      attempts.add([endpoint, ++delivery, startedAt, Date.now() - startedAt.getTime(), status]),
      status < 300 && deliveries.add([endpoint, id, type, 'succeeded', 1, startedAt, storedBody]),
    ]);
    if (status >= 300) throw new Error(`The endpoint answered ${status}`);
  };
}

function sender(endpoint: number, url: URL) {
  const call = caller(endpoint, url);
  return ({ id, data: event }: Job) => {
    const body = JSON.stringify(event);
    return call({
      id: id!,
      type: event.type,
      body,
      headers: { 'content-type': 'application/json' },
      storedBody: body,
    });
  };
}

/** One job stores the webhook and then forwards it, which is quicker than a second queue for the endpoint. */
function forwarder(url: URL) {
  const call = caller(0, url);
  return async (job: Job) => {
    await store(job);
    const {
      type,
      body,
      headers: { host: _host, 'content-length': _length, connection: _connection, ...headers },
    } = job.data;
    await call({ id: job.id!, type, body, headers, storedBody: '' });
  };
}

/** Stores a payment, and then adds its event straight to each endpoint's queue. */
function recorder(queues: Queue[]) {
  return async ({ id, data: { payment, acceptedAt } }: Job) => {
    const { first_name, last_name, payment_mode, payment_ref_no, amount } = payment;
    await payments.add([
      Buffer.from(id!, 'hex'),
      new Date(acceptedAt),
      first_name,
      last_name,
      payment_mode,
      payment_ref_no,
      amount,
    ]);
    const { name, data, opts } = eventJob(id!, payment);
    await Promise.all(queues.map((queue) => queue.add(name, data, opts)));
  };
}

const options = workerOptions(REDIS_URL!, Math.ceil(Number(PEER_CONCURRENCY) * Number(CONCURRENCY_SCALE)));
const urls = ENDPOINT_URLS?.split(',') ?? [];
const queues = urls.map((_, place) => new Queue(endpointQueueName(place), queueOptions(REDIS_URL!)));
const workers = [
  ...urls.map((url, place) => new Worker(endpointQueueName(place), sender(place, new URL(url)), options)),
  urls.length > 0
    ? new Worker('payments', recorder(queues), options)
    : new Worker('webhooks', FORWARD_URL ? forwarder(new URL(FORWARD_URL)) : store, options),
];
// A sweep restarts the worker, and a job that it left active would come back in a later round.
process.once('SIGTERM', () =>
  Promise.all(workers.map((worker) => worker.close())).then(() => process.exit()),
);
await Promise.all(workers.map((worker) => worker.waitUntilReady()));
console.log('ready');
