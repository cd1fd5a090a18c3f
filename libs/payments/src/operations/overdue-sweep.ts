import { Injectable } from '@nestjs/common';
import { BackgroundTasks, Clock, Database, followsSql, RedisQueueClient, sqlValue } from '#platform';
import { chargesQueue } from '#topology';
import { Operation } from '../model/operation.entity.js';
import { idFromBytes } from '../model/payment-id.js';
import { Payment } from '../model/payment.entity.js';
import { Providers } from '../providers/providers.js';
import { messageOf, OperationQueue } from './operation-queue.js';

const EVERY_MS = 2000;
/** The processor that commits a due time has this long to send the prompt itself. */
const GRACE_MS = 3000;
const PAGE_SIZE = 1000;
const ORDER = ['o.due_at', 'o.payment_id', 'o.id'];

type Row = Pick<Operation, 'payment_id' | 'id' | 'turn' | 'due_at'> & { payment: Buffer };

/** Prompts each overdue operation, whether a crash, an empty Redis or a restored MySQL has left it without a message. */
@Injectable()
export class OverdueSweep {
  constructor(
    private readonly database: Database,
    private readonly client: RedisQueueClient,
    private readonly queue: OperationQueue,
    providers: Providers,
    clock: Clock,
    tasks: BackgroundTasks,
  ) {
    const sweepAll = async (signal: AbortSignal): Promise<void> => {
      for (const { name } of providers.all) await this.sweep(name, new Date(clock.now() - GRACE_MS), signal);
    };
    tasks.add('prompt overdue operations', sweepAll, { everyMs: EVERY_MS });
  }

  private async sweep(provider: string, dueBefore: Date, signal: AbortSignal): Promise<void> {
    for (let last: Row | undefined; !signal.aborted;) {
      const page = await this.readPage(provider, dueBefore, last);
      const areNew = await Promise.all(
        page.map((row) =>
          this.queue.prompt(provider, { ...messageOf(row, idFromBytes(row.payment)), origin: 'sweep' }),
        ),
      );
      if (page.length < PAGE_SIZE) return;
      // In a backlog, every row is overdue and has its message. Later rows would only wait behind these.
      if (!areNew.includes(true) && (await this.client.inspector.stats(chargesQueue(provider))).waiting > 0)
        return;
      last = page.at(-1);
    }
  }

  private readPage(provider: string, dueBefore: Date, last?: Row): Promise<Row[]> {
    return this.database.run((manager) => {
      const query = manager
        .createQueryBuilder(Operation, 'o')
        .select([
          'o.payment_id AS payment_id',
          'o.id AS id',
          'o.turn AS turn',
          'o.due_at AS due_at',
          'p.id AS payment',
        ])
        .useIndex('by_due_time')
        .innerJoin(Payment, 'p', 'p.payment_id = o.payment_id')
        .where('o.provider = :provider AND o.due_at < :dueBefore', { provider, dueBefore });
      if (last)
        query.andWhere(followsSql(ORDER, [sqlValue(last.due_at), last.payment_id, sqlValue(last.id)], 'ASC'));
      for (const column of ORDER) query.addOrderBy(column);
      return query.limit(PAGE_SIZE).getRawMany<Row>();
    });
  }
}
