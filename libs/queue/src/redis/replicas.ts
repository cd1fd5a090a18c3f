import { QueueUnavailableError } from '../errors.js';
import type { Connection } from './connection.js';
import { onlineReplicas, readInfo } from './server-facts.js';

const WAIT_STEP_MS = 100;

/**
 * The replicas of one primary, as one connection sees them. A replica that leaves has either failed or been
 * promoted. In the second case the others still follow the old primary for a moment, and what they confirm
 * then is lost, so nothing counts after a replica has left until the primary has been vouched for.
 */
export class Replicas {
  private nextWait?: Promise<[confirmed: number, connected: number]>;

  constructor(
    private readonly connection: Connection,
    private online: string[],
    private readonly isStillPrimary: () => Promise<boolean>,
  ) {}

  /** Resolves once every connected replica, and at least one, has all that this connection wrote. */
  async confirm(deadline: number): Promise<void> {
    for (;;) {
      const [confirmed, connected] = await this.wait().catch((error: Error) => {
        // The write has happened, so no error here may pass for a refusal that is safe to repeat.
        throw new QueueUnavailableError(`The replicas did not confirm: ${error.message}`);
      });
      if (confirmed >= Math.max(1, connected)) return;
      if (performance.now() + WAIT_STEP_MS >= deadline) {
        // A primary without replicas may have been voted out, so the next call looks it up again.
        if (connected === 0) this.connection.close();
        throw new QueueUnavailableError(
          `${confirmed} of ${connected} connected replicas confirmed; all of them, and at least one, must`,
        );
      }
    }
  }

  /** Resolves to the number of connected replicas. Hangs up on a primary that has been replaced. */
  async review(): Promise<number> {
    const info = await readInfo(this.connection, 'replication');
    const online = onlineReplicas(info);
    const someLeft = this.online.some((replica) => !online.includes(replica));
    if (info.role !== 'master' || (someLeft && !(await this.isStillPrimary()))) {
      this.connection.close();
      throw new QueueUnavailableError('The primary has been replaced');
    }
    this.online = online;
    return online.length;
  }

  /** The writes of one turn of the event loop share a WAIT, whichever shards they were for. */
  private wait(): Promise<[confirmed: number, connected: number]> {
    this.nextWait ??= new Promise(setImmediate).then(() => {
      this.nextWait = undefined;
      return Promise.all([
        this.connection.send<number>('wait', [Math.max(1, this.online.length), WAIT_STEP_MS]),
        this.review(),
      ]);
    });
    return this.nextWait;
  }
}
