// The one row of `event_log_head` says which history a MySQL server holds, and how far. Each commit checks it.
import { type EntityManager, QueryFailedError } from 'typeorm';
import { sqlValue } from '#platform';
import { LAST_POSITION } from '../../events/event-log.js';
import type { CommitLink } from './commit-link.entity.js';
import type { KeptState } from './kept-commits.js';

/** A promoted replica answers this differently from its primary, even through a connection that a proxy has kept. */
export const THIS_SERVER = `CONCAT(@@hostname, ':', @@port, '/', @@server_id)`;

const COLUMN_CANNOT_BE_NULL = 1048;

export interface Head {
  position: string;
  previous: string;
  epoch: number;
  sequenceFloor: number;
  /** The server on which the last healing ended. It is empty before the first. */
  server: string;
  /** The server that has answered. */
  thisServer: string;
  signingKey: string;
}

export async function readCommitHead(manager: EntityManager): Promise<Head> {
  const [head] = await manager.query<Head[]>(
    `SELECT commit_position AS position, previous_position AS previous, epoch, sequence_floor AS sequenceFloor,
       signing_key AS signingKey, server, ${THIS_SERVER} AS thisServer FROM event_log_head`,
  );
  return head;
}

/** Whether MySQL has all that Redis has confirmed. Read `state` first, or a commit between the two looks lost. */
export function isInStep(head: Head, state: KeptState): boolean {
  return !hasChangedServer(head) && head.epoch === state.epoch && !isBehind(head, state);
}

export function hasChangedServer({ server, thisServer }: Head): boolean {
  return server !== '' && server !== thisServer;
}

export function isBehind(head: Head, state: KeptState): boolean {
  return Number(head.position) < Number(state.position ?? 0);
}

/** A server that took writes itself until another was healed in its place. A lagging replica never took any. */
export function isOldPrimary({ epoch, server, thisServer }: Head, state: KeptState): boolean {
  return epoch < state.epoch && server === thisServer && (state.server ?? thisServer) !== thisServer;
}

/** `isInStep` in SQL. */
export function inStepSql({ epoch, position = '0' }: KeptState): string {
  return `epoch = ${epoch} AND commit_position >= ${position} AND server IN ('', ${THIS_SERVER})`;
}

/** Locks the head and moves it. Unless `condition` holds, it fails with an error that `isRefusal` knows. */
export function moveHeadSql(condition: string, position: string): string {
  return `UPDATE event_log_head SET epoch = IF(${condition}, epoch, NULL), previous_position = commit_position,
    commit_position = LAST_INSERT_ID(${position}) WHERE id = 1`;
}

/** Positions never lie below the time in microseconds, so they go on rising even if both stores lose their data. */
export function nextPositionSql(count: number, atLeast = '0'): string {
  return `GREATEST(commit_position, ${atLeast}, CAST(UNIX_TIMESTAMP(NOW(6)) * 1000000 AS SIGNED)) + ${count}`;
}

/** These follow `moveHeadSql` directly. */
export function linkSql(id: string, firstRow = 'NULL'): string[] {
  return [
    `SET ${LAST_POSITION} = LAST_INSERT_ID()`,
    `INSERT INTO commit_links (position, previous, id, first_row)
       SELECT commit_position, previous_position, ${sqlValue(id)}, ${firstRow} FROM event_log_head`,
  ];
}

export function linksAfterSql(position: string): string {
  return `SELECT * FROM commit_links WHERE position > ${position} ORDER BY position`;
}

export function readLinksAfter(manager: EntityManager, position: string): Promise<CommitLink[]> {
  return manager.query(linksAfterSql(position));
}

export function isRefusal(error: unknown): boolean {
  if (!(error instanceof QueryFailedError)) return false;
  const { errno } = error.driverError as { errno?: number };
  return errno === COLUMN_CANNOT_BE_NULL && error.message.includes('epoch');
}
