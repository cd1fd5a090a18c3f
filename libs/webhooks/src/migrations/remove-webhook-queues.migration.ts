import type { MigrationInterface, QueryRunner } from 'typeorm';
import { messagesIn } from '#payments';
import { type RedisQueueClient, withQueues } from '#platform';
import { PAYMENT_EVENTS_EXCHANGE } from '#topology';
import { typesMatching } from '../endpoints/event-types.js';

const [EVENTS, CHORES, TURNS] = ['outbound-events', 'webhook-chores', 'outbound-turns'];

/** Moves to MySQL the work that only Redis held, and deletes the three queues that outbound webhooks used. */
export class RemoveWebhookQueues1800000008001 implements MigrationInterface {
  readonly name = 'RemoveWebhookQueues1800000008001';

  async up(runner: QueryRunner): Promise<void> {
    await withQueues(runner, async (queue) => {
      await addUnsentEvents(runner, queue);
      await addUnfinishedReplays(runner, queue);
      await runner.query('DELETE FROM event_subscriptions WHERE queue = ?', [EVENTS]);
      for (const schedule of ['sweep', 'prune']) await queue.unschedule(CHORES, schedule);
      for (const name of [EVENTS, CHORES, TURNS]) {
        // Only a subscription can be deleted together with all of its keys.
        await queue.bind(PAYMENT_EVENTS_EXCHANGE, name);
        await queue.unbind(PAYMENT_EVENTS_EXCHANGE, name, { purge: true });
      }
    });
  }

  down(): Promise<void> {
    return Promise.reject(new Error('The queues cannot be brought back: restore a backup instead'));
  }
}

/** Release 0.1 queued each event until it had its deliveries. The event log has the bodies by now. */
async function addUnsentEvents(runner: QueryRunner, { inspector }: RedisQueueClient): Promise<void> {
  const endpoints = (await runner.query(
    `SELECT seq, event_types FROM outbound_endpoints WHERE status <> 'deleted'`,
  )) as { seq: number; event_types: string }[];
  for await (const { preview } of messagesIn(inspector, EVENTS, ['waiting', 'active', 'delayed', 'dead'])) {
    const [, id, type] = /^\{"id":"(evt_\w+)","type":"([\w.]+)"/.exec(preview) ?? [];
    for (const { seq, event_types } of endpoints) {
      if (!typesMatching(event_types.split(',')).includes(type)) continue;
      await runner.query(
        `INSERT INTO outbound_deliveries (endpoint, event_id, event_type, created_at, next_attempt_at, body)
         VALUES (?, ?, ?, NOW(3), NOW(3), '') ON DUPLICATE KEY UPDATE event_id = event_id`,
        [seq, id, type],
      );
    }
  }
}

/** Release 0.1 kept the state of a replay in its message. */
async function addUnfinishedReplays(runner: QueryRunner, { inspector }: RedisQueueClient): Promise<void> {
  for await (const { preview } of messagesIn(inspector, CHORES, ['waiting', 'active', 'delayed'])) {
    if (!preview.includes('"chore":"replay"')) continue;
    await runner.query(`INSERT INTO webhook_tasks (kind, state) VALUES ('replay', ?)`, [preview]);
  }
}
