import { Injectable } from '@nestjs/common';
import { BackgroundTasks, Database, exclusively, type PassResult } from '#platform';
import { WebhookTask } from './entities.js';

const LOOK_EVERY_MS = 1000;
const LONGEST_STEP_MS = 60_000;

/** Resolves to the next state, or to undefined after the last step. */
type Step<State> = (state: State) => Promise<State | undefined>;

/** Long work, which is started by inserting a `WebhookTask` and which processors do in steps. */
@Injectable()
export class TaskList {
  constructor(
    private readonly database: Database,
    private readonly background: BackgroundTasks,
  ) {}

  /** Makes this process work through the tasks of one kind. Only one process takes a step at a time. */
  workOn<State extends object>(kind: WebhookTask['kind'], step: Step<State>): void {
    const pass = async (): Promise<PassResult> => {
      if ((await this.find(kind)).length === 0) return 'done';
      const advanceEach = async (): Promise<void> => {
        for (const task of await this.find(kind)) await this.advance(task, step);
      };
      const hasRun = await this.database.run((manager) => exclusively(manager, { name: kind }, advanceEach), {
        timeout: LONGEST_STEP_MS,
      });
      return hasRun ? 'more' : 'blocked';
    };
    this.background.add(`finish each long ${kind} of webhooks`, pass, { everyMs: LOOK_EVERY_MS });
  }

  find(kind: WebhookTask['kind']): Promise<WebhookTask[]> {
    return this.database.run((manager) => manager.findBy(WebhookTask, { kind }));
  }

  /** Takes one step, and resolves to whether more are left. */
  async advance<State extends object>({ seq, state }: WebhookTask, step: Step<State>): Promise<boolean> {
    const next: object | undefined = await step(state as State);
    await this.database.run((manager): Promise<unknown> =>
      next ? manager.update(WebhookTask, { seq }, { state: next }) : manager.delete(WebhookTask, { seq }),
    );
    return next !== undefined;
  }
}
