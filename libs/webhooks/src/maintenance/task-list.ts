import { Injectable } from '@nestjs/common';
import { Database } from '#platform';
import { QueueRecord, QueueUnavailableError, RedisQueueClient } from '#queue';
import { type WebhookChore, WEBHOOK_CHORES_QUEUE } from '#topology';
import { WebhookTask } from '../storage/entities.js';

/** Long work that processors do in steps. MySQL holds its state, and a message in Redis only prompts the next step. */
@Injectable()
export class TaskList {
  constructor(
    private readonly database: Database,
    private readonly queue: RedisQueueClient,
  ) {}

  async start(kind: WebhookTask['kind'], state: object): Promise<void> {
    const task = Object.assign(new WebhookTask(), { kind, state });
    await this.database.run((manager) => manager.insert(WebhookTask, task));
    await this.prompt(task).catch((error: unknown) => {
      // The next sweep prompts it.
      if (!(error instanceof QueueUnavailableError)) throw error;
    });
  }

  async promptAll(): Promise<void> {
    const tasks = await this.database.run((manager) => manager.find(WebhookTask, { select: { seq: true } }));
    await Promise.all(tasks.map((task) => this.prompt(task)));
  }

  /** `step` resolves to the next state, or to undefined after the last step. Resolves to whether more is left. */
  async advance(seq: string, step: (task: WebhookTask) => Promise<object | undefined>): Promise<boolean> {
    const task = await this.database.run((manager) => manager.findOneBy(WebhookTask, { seq }));
    const state = task && (await step(task));
    await this.database.run((manager): Promise<unknown> =>
      state ? manager.update(WebhookTask, { seq }, { state }) : manager.delete(WebhookTask, { seq }),
    );
    return Boolean(state);
  }

  private async prompt({ seq }: WebhookTask): Promise<void> {
    const chore: WebhookChore = { chore: 'task', task: String(seq) };
    await this.queue.enqueue(WEBHOOK_CHORES_QUEUE, new QueueRecord(chore, { id: `task-${seq}` }));
  }
}
