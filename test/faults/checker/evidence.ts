import { setTimeout as sleep } from 'node:timers/promises';
import { TOTALS_DIFFERENCES } from '#payments';
import { chargesQueue, PAYMENTS_QUEUE } from '#topology';
import { WRONG_MOVEMENT_SUMS } from '../../support/books.js';
import type { TestDatabase } from '../../support/database.js';
import type { Deployment } from '../deployment/deployment.js';
import { WEBHOOK_SOURCE } from '../load/client.js';
import type { History } from '../load/history.js';
import type { Load } from '../load/load.js';
import type { ChangeRow } from './changes.js';
import type { Evidence, PaymentRow, InjectedFault, WebhookRow } from './checker.js';

const LONGEST_SKIP_MS = 15 * 60_000;
/**
 * A cancel whose charge the provider has never received cancels the payment, and goes on asking until its deadline
 * in case the charge still arrives. It counts as done, and the provider's account is checked all the same.
 */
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
    const pending = await database.count('payments', "status IN ('pending', 'authorized')");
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
  const inRedis = async () => {
    const names = await inspector.queues();
    // These keep timers even when MySQL shows that all is done. Elsewhere a delayed message is unfinished work.
    const withTimers = [chargesQueue('stripe')];
    const withoutTimers = names.filter((name) => !withTimers.some((each) => name.startsWith(each)));
    await inspector.untilIdle(withoutTimers, { includeDelayed: true, timeout: 500 });
    await inspector.untilIdle([PAYMENTS_QUEUE, ...names], { timeout: 500 });
    return [];
  };
  for (;;) {
    const waiting = [...(await inRedis().catch((error: Error) => [error.message])), ...(await inMysql())];
    // The last change in MySQL may have published an event since Redis was read.
    if (waiting.length === 0)
      waiting.push(...(await inRedis().catch((error: Error) => [error.message])), ...(await inMysql()));
    if (waiting.length === 0 || Date.now() > deadline) return waiting;
    await load.captureUncanceled();
    await skipToNextCheck(database, queues);
    await sleep(100);
  }
}

/** The wait between two checks doubles with an operation's age, so after a long outage it can outlast the deadline. */
async function skipToNextCheck(database: TestDatabase, queues: Deployment['queues']) {
  const [{ due }] = await database.query(
    `SELECT 1000 * UNIX_TIMESTAMP(MIN(due_at)) AS due FROM payment_operations AS o WHERE NOT ${IS_WATCHING_CANCEL}`,
  );
  const wait = Math.round(Number(due)) - (await queues.now(PAYMENTS_QUEUE));
  if (wait > 2000 && wait < LONGEST_SKIP_MS) await queues.inspector.advanceClock(wait, { force: true });
}

export async function gatherEvidence(
  deployment: Deployment,
  run: { history: History; faults: InjectedFault[]; undrained: string[]; logChanges: string[] },
): Promise<Evidence> {
  const { database, simulator, subscribers, apps } = deployment;
  return {
    ...run,
    payments: paymentRows(database),
    changes: await database.query<ChangeRow>(
      `SELECT o.id, CONCAT('pay_', LOWER(HEX(payments.id))) AS payment, kind,
         IF(${IS_WATCHING_CANCEL}, 'succeeded', o.status) AS status, o.amount, reason
       FROM payment_operations AS o JOIN payments USING (payment_id) WHERE kind <> 'charge'`,
    ),
    webhooks: await database.query<WebhookRow>(
      'SELECT delivery_id, event_type, body FROM webhook_events WHERE source = ?',
      [WEBHOOK_SOURCE.name],
    ),
    wrongTotals: await wrongTotals(database),
    suspectPeriods: (await database.query('SELECT * FROM suspect_periods')).map((row) => JSON.stringify(row)),
    provider: simulator,
    subscribers,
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
