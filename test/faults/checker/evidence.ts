import { setTimeout as sleep } from 'node:timers/promises';
import { TOTALS_DIFFERENCES } from '#payments';
import { chargesQueue, PAYMENTS_QUEUE } from '#topology';
import { WRONG_MOVEMENT_SUMS } from '../../support/books.js';
import type { TestDatabase } from '../../support/database.js';
import { atPayPal, atStripe } from '../../support/provider-books.js';
import type { Deployment } from '../deployment/deployment.js';
import { WEBHOOK_SOURCE } from '../load/client.js';
import type { History } from '../load/history.js';
import type { Load } from '../load/load.js';
import type { ChangeRow } from './changes.js';
import type { Evidence, PaymentRow, InjectedFault, WebhookRow } from './checker.js';

/** A shorter wait is not worth skipping. */
const SHORTEST_SKIP_MS = 2000;
/** Such a cancel goes on asking the provider for a day, though its payment has ended. */
const IS_WATCHING_CANCEL = `(o.kind = 'cancel' AND o.status = 'pending'
  AND (SELECT status FROM payments AS p WHERE p.payment_id = o.payment_id) = 'canceled')`;
const PAGE = 20_000;

/** Resolves as soon as nothing waits, or at the deadline to what still does. */
export async function drain(
  { queues, database }: Deployment,
  load: Load,
  deadlineMs: number,
): Promise<string[]> {
  const { inspector } = queues;
  const deadline = Date.now() + deadlineMs;
  const inMysql = async () => {
    const pending = await database.count(
      'payments',
      "status IN ('pending', 'requires_action', 'authorized')",
    );
    const open = await database.query(
      `SELECT id, status, turn, doubt, due_at, (SELECT entry FROM payment_events AS e
         WHERE e.payment_id = o.payment_id ORDER BY revision DESC LIMIT 1) AS last_entry
       FROM payment_operations AS o WHERE status IN ('queued', 'pending') AND NOT ${IS_WATCHING_CANCEL}
       ORDER BY status DESC LIMIT 5`,
    );
    const unsent = await database.count('outbound_deliveries', "status = 'pending'");
    const behind = await database.count(
      'outbound_endpoints',
      "status <> 'deleted' AND event_cursor < (SELECT position FROM event_log_head)",
    );
    const unpublished = await database.count(
      'event_subscriptions',
      "queue <> '' AND position < (SELECT position FROM event_log_head)",
    );
    const withoutWebhooks = await database.count(
      'webhook_subscriptions',
      "queue <> '' AND position < (SELECT MAX(seq) FROM webhook_events)",
    );
    return [
      ...(withoutWebhooks ? [`${withoutWebhooks} subscriptions are behind the stored webhooks`] : []),
      ...(unpublished ? [`${unpublished} subscriptions are behind the event log`] : []),
      ...(behind ? [`${behind} endpoints are behind the event log`] : []),
      ...(pending ? [`${pending} payments have no outcome`] : []),
      ...open.map((row) => `an operation is open: ${JSON.stringify(row)}`),
      ...(unsent ? [`${unsent} deliveries are unsent`] : []),
    ];
  };
  const untilRedisIsIdle = async () => {
    const names = await inspector.queues();
    // These keep timers even when MySQL shows that all is done. Elsewhere a delayed message is unfinished work.
    const withTimers = ['stripe', 'paypal'].map((provider) => chargesQueue(provider));
    const withoutTimers = names.filter((name) => !withTimers.some((each) => name.startsWith(each)));
    await inspector.untilIdle(withoutTimers, { includeDelayed: true, timeout: 500 });
    await inspector.untilIdle([PAYMENTS_QUEUE, ...names], { timeout: 500 });
  };
  const inRedis = () =>
    untilRedisIsIdle().then(
      () => [],
      (error: Error) => [error.message],
    );
  for (;;) {
    const messages = await inRedis();
    const waiting = [...messages, ...(await inMysql())];
    // The last change in MySQL may have published an event since Redis was read.
    if (waiting.length === 0) waiting.push(...(await inRedis()), ...(await inMysql()));
    if (waiting.length === 0 || Date.now() > deadline) return waiting;
    if (messages.length === 0) await load.repeatUntimelyChanges();
    await skipToNextCheck(database, queues);
    await sleep(100);
  }
}

/**
 * After a long outage the wait between two checks can outlast the deadline, since it doubles each time. So it is as
 * long as the operation is old, and a tenth more at random. A longer wait is not skipped, and fails the run.
 */
async function skipToNextCheck(database: TestDatabase, queues: Deployment['queues']) {
  const [next] = await database.query(
    `SELECT 1000 * UNIX_TIMESTAMP(due_at) AS due, 1000 * UNIX_TIMESTAMP(created_at) AS created
     FROM payment_operations AS o WHERE due_at IS NOT NULL AND NOT ${IS_WATCHING_CANCEL} ORDER BY due_at LIMIT 1`,
  );
  if (!next) return;
  const now = await queues.now(PAYMENTS_QUEUE);
  const [wait, age] = [Math.round(Number(next.due)) - now, now - Number(next.created)];
  if (wait > SHORTEST_SKIP_MS && wait < 1.1 * age + SHORTEST_SKIP_MS)
    await queues.inspector.advanceClock(wait, { force: true });
}

export async function gatherEvidence(
  deployment: Deployment,
  run: { history: History; faults: InjectedFault[]; undrained: string[] },
): Promise<Evidence> {
  const { database, stripe, paypal, subscribers, logReader, apps } = deployment;
  return {
    ...run,
    logChanges: await logReader.differences(),
    payments: paymentRows(database),
    changes: await database.query<ChangeRow>(
      `SELECT o.id, CONCAT('pay_', LOWER(HEX(payments.id))) AS payment, kind, o.status, o.amount, reason
       FROM payment_operations AS o JOIN payments USING (payment_id) WHERE kind IN ('capture', 'cancel', 'refund')`,
    ),
    webhooks: await database.query<WebhookRow>(
      'SELECT delivery_id, event_type, body FROM webhook_events WHERE source = ?',
      [WEBHOOK_SOURCE.name],
    ),
    wrongTotals: await wrongTotals(database),
    suspectPeriods: (await database.query('SELECT * FROM suspect_periods')).map((row) => JSON.stringify(row)),
    booksOf: (id) => ({ stripe: atStripe(stripe, id), paypal: atPayPal(paypal, id) }),
    subscribers: {
      ofPayments: [...subscribers.ofPayments, logReader.inbox],
      ofWebhooks: subscribers.ofWebhooks,
    },
    deadLetters: await deadLetters(deployment),
    crashes: apps.flatMap(({ crashes }) => crashes),
  };
}

async function* paymentRows(database: TestDatabase) {
  for (let after = '0'; ;) {
    const rows = await database.query<PaymentRow>(
      `SELECT payment_id, CONCAT('pay_', LOWER(HEX(id))) AS id, status, payment_date, first_name, last_name,
         payment_mode, payment_ref_no, amount, currency, metadata, provider, payment_method, amount_captured,
         amount_refunded
       FROM payments WHERE payment_id > ${after} ORDER BY payment_id LIMIT ${PAGE}`,
    );
    yield* rows;
    if (rows.length < PAGE) return;
    after = rows.at(-1)!.payment_id!;
  }
}

async function wrongTotals(database: TestDatabase): Promise<string[]> {
  const found = await Promise.all(
    [TOTALS_DIFFERENCES, WRONG_MOVEMENT_SUMS].map((sql) => database.query(sql)),
  );
  return found.flat().map((difference) => JSON.stringify(difference));
}

async function deadLetters({ queues: { inspector } }: Deployment): Promise<string[]> {
  const found: string[] = [];
  for (const queue of await inspector.queues()) {
    for (const { count, label } of await inspector.causes(queue))
      found.push(`${count} in ${queue}: ${label}`);
  }
  return found;
}
