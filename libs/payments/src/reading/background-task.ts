import { Logger } from '@nestjs/common';
import type { EntityManager } from 'typeorm';
import { DependencyDownError } from '#platform';

const RETRY_MS = 5000;

/** `more` if there may be more to do at once, and `blocked` if it has to be tried again later. */
export type StepResult = 'more' | 'done' | 'blocked';

/** Work that runs some time after it is asked for, one step at a time. It does not poll, so an idle system is quiet. */
export class BackgroundTask {
  private timer?: NodeJS.Timeout;
  private isRunning = false;
  private isWanted = false;
  private isStopped = false;

  constructor(
    private readonly name: string,
    private readonly delayMs: number,
    private readonly step: () => Promise<StepResult>,
  ) {}

  wake(delayMs = this.delayMs): void {
    this.isWanted = true;
    if (this.timer || this.isRunning || this.isStopped) return;
    this.timer = setTimeout(() => void this.run(), delayMs).unref();
  }

  stop(): void {
    this.isStopped = true;
    clearTimeout(this.timer);
  }

  private async run(): Promise<void> {
    [this.timer, this.isWanted, this.isRunning] = [undefined, false, true];
    const result = await this.step().catch((error: unknown) => {
      // An outage is logged by the database's connection.
      if (!(error instanceof DependencyDownError)) new Logger(this.name).error('A step failed', { error });
      return 'blocked';
    });
    this.isRunning = false;
    if (result !== 'done') this.wake(result === 'blocked' ? RETRY_MS : 0);
    else if (this.isWanted) this.wake();
  }
}

/**
 * Runs `work` while no other connection to this database does so under that name. Resolves to false if another
 * still does after the wait. If `work` throws, `Database.run` releases the lock.
 */
export async function exclusively(
  manager: EntityManager,
  { name, waitSeconds = 0 }: { name: string; waitSeconds?: number },
  work: () => Promise<unknown>,
): Promise<boolean> {
  const lock = `CONCAT('paybelt-${name}:', LEFT(SHA2(DATABASE(), 256), 40))`;
  const [{ locked }] = await manager.query<{ locked: unknown }[]>(
    `SELECT GET_LOCK(${lock}, ${waitSeconds}) AS locked`,
  );
  if (Number(locked) !== 1) return false;
  await work();
  await manager.query(`DO RELEASE_LOCK(${lock})`);
  return true;
}
