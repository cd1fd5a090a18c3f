import type { BeforeApplicationShutdown, OnApplicationBootstrap } from '@nestjs/common';
import type { DataSource, EntityManager, QueryRunner } from 'typeorm';
import type { RedisQueueClient } from '../nest/client.js';
import { type DataOrRecord, nameOf, type QueueName } from '../nest/definition.js';
import { asRecord, checkWhole, QueueRecord, type RecordOptions } from '../record.js';
import { checkQueueName } from '../redis/keys.js';
import { newId } from '../redis/message-id.js';
import { OutboxLock } from './outbox-lock.js';
import { OutboxMessage, toRow } from './outbox-message.js';
import { OutboxRelay } from './outbox-relay.js';
import { OutboxTable } from './outbox-table.js';

const DEFAULT_POLL_INTERVAL_MS = 1000;
/** One INSERT has to fit MySQL's packet, and PostgreSQL's limit on parameters. */
const INSERT_ROWS = 1000;
const INSERT_SIZE = 2 ** 20;

export interface OutboxOptions {
  /** How often to look for rows that a crashed process left, in milliseconds. A commit here is relayed at once. */
  pollInterval?: number;
}

/** Enqueues messages if and only if a database transaction commits. */
export class Outbox implements OnApplicationBootstrap, BeforeApplicationShutdown {
  private readonly relay: OutboxRelay;
  private readonly withMessages = new WeakSet<QueryRunner>();

  constructor(
    private readonly dataSource: DataSource,
    private readonly client: RedisQueueClient,
    { pollInterval = DEFAULT_POLL_INTERVAL_MS }: OutboxOptions = {},
  ) {
    checkWhole('pollInterval', pollInterval, 1, 60_000);
    const lock = new OutboxLock(client, dataSource.driver.database ?? '');
    this.relay = new OutboxRelay(client, new OutboxTable(dataSource), lock, pollInterval);
    dataSource.subscribers.push({
      // A nested transaction is a savepoint, after whose commit the outer one is still active.
      afterTransactionCommit: ({ queryRunner }) => {
        if (!queryRunner.isTransactionActive && this.withMessages.delete(queryRunner)) this.relay.wake();
      },
    });
  }

  /** `manager` is the transaction's. A message that its queue could never take is refused here, before the commit. */
  async enqueue<Data>(
    manager: EntityManager,
    queue: QueueName<Data>,
    data: DataOrRecord<Data>,
    options?: RecordOptions,
  ): Promise<{ id: string }> {
    const record = asRecord(data);
    return (
      await this.enqueueAll<unknown>(manager, queue, [
        new QueueRecord(record.data, { ...record.options, ...options }),
      ])
    )[0];
  }

  async enqueueAll<Data>(
    manager: EntityManager,
    queue: QueueName<Data>,
    items: DataOrRecord<Data>[],
  ): Promise<{ id: string }[]> {
    const name = nameOf(queue);
    checkQueueName(name);
    if (manager.connection !== this.dataSource)
      throw new TypeError("The manager is not of the outbox's data source");
    // The id makes a row that is relayed twice one message.
    const records = items
      .map(asRecord)
      .map(({ data, options }) =>
        this.client.prepare(name, new QueueRecord(data, { ...options, id: options.id ?? newId() })),
      );
    const rows = records.map((record) => toRow(name, record));
    while (rows.length > 0) {
      let size = 0;
      const fitting = rows.slice(0, INSERT_ROWS).filter((row) => (size += row.size) <= INSERT_SIZE).length;
      const values = rows.splice(0, Math.max(1, fitting));
      await manager
        .createQueryBuilder()
        .insert()
        .into(OutboxMessage, ['queue', 'record', 'size'])
        .values(values)
        .updateEntity(false)
        .callListeners(false)
        .execute();
    }
    if (manager.queryRunner?.isTransactionActive) this.withMessages.add(manager.queryRunner);
    else this.relay.wake();
    return records.map(({ options }) => ({ id: String(options.id) }));
  }

  onApplicationBootstrap(): void {
    this.relay.start();
  }

  /** The data source and the client close in the hook after this one. */
  beforeApplicationShutdown(): Promise<void> {
    return this.relay.stop();
  }
}
