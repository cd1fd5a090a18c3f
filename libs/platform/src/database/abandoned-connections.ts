import type { QueryRunner } from 'typeorm';
import { PaybeltError } from '../errors.js';
import type { Session } from './session.js';

/** The server's name for a connection. `host` includes the client's port, so no other server has the same pair. */
interface ServerThread {
  id: string;
  host: string;
}

/**
 * When a call times out we close its connection, but the server notices that only once the statement has ended. So a
 * server that hangs would collect our connections until it has none left for anyone. Each new connection therefore
 * kills the abandoned ones first, and is given up if too many of them stay although they were killed.
 */
export class AbandonedConnections {
  private readonly threads = new WeakMap<object, ServerThread>();
  private readonly abandoned = new Set<ServerThread>();

  constructor(private readonly mostKept: number) {}

  add({ connection }: Session): void {
    const thread = connection && this.threads.get(connection);
    if (thread) this.abandoned.add(thread);
  }

  /** Call it on each new connection, before any other work. */
  async clearWith({ runner, connection }: Session): Promise<void> {
    const known = [...this.abandoned];
    const listed = await listThreads(runner, known);
    const own = listed.find(({ isOwn }) => Number(isOwn));
    if (own) this.threads.set(connection!, own);

    let stuck = 0;
    for (const thread of known) {
      const found = listed.find(({ id, host }) => id === thread.id && host === thread.host);
      if (!found) this.abandoned.delete(thread);
      else if (found.command === 'Killed') stuck++;
      // The thread may have ended since it was listed.
      else await runner.query(`KILL ${thread.id}`).catch(() => undefined);
    }
    if (stuck >= this.mostKept) throw new PaybeltError(`it is stuck on ${stuck} statements that timed out`);
  }
}

function listThreads(
  runner: QueryRunner,
  others: ServerThread[],
): Promise<(ServerThread & { command: string; isOwn: unknown })[]> {
  return runner.query(
    `SELECT id AS id, host AS host, command AS command, id = CONNECTION_ID() AS isOwn
     FROM information_schema.processlist WHERE id IN (${['CONNECTION_ID()', ...others.map(({ id }) => id)].join()})`,
  );
}
