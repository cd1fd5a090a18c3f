import { randomUUID } from 'node:crypto';
import { Injectable } from '@nestjs/common';
import { RedisQueueClient } from '#queue';
import { Clock } from './clock.js';

/** A failing task is reported again after each try, so an older report is that of a process that has ended. */
const REPORT_LIFETIME_MS = 60_000;

/** Tells every gateway, through Redis, which background tasks of any process keep failing. */
@Injectable()
export class FailingTasks {
  private readonly process = randomUUID();
  private readonly key: string;

  constructor(
    private readonly queue: RedisQueueClient,
    private readonly clock: Clock,
  ) {
    this.key = queue.key('paybelt:failing-tasks');
  }

  report(task: string): Promise<void> {
    return this.write('ZADD', this.clock.now(), `${this.process} ${task}`);
  }

  withdraw(task: string): Promise<void> {
    return this.write('ZREM', `${this.process} ${task}`);
  }

  async names(): Promise<string[]> {
    const oldest = this.clock.now() - REPORT_LIFETIME_MS;
    await this.write('ZREMRANGEBYSCORE', '-inf', oldest);
    const reports = (await this.queue.command(this.key, 'ZRANGE', this.key, 0, -1)) as (string | Buffer)[];
    return [...new Set(reports.map((report) => report.toString().replace(/^\S+ /, '')))].sort();
  }

  /** If Redis takes no write, the status says that instead. */
  private async write(command: string, ...values: (string | number)[]): Promise<void> {
    await this.queue.command(this.key, command, this.key, ...values).catch(() => undefined);
  }
}
