import { PaybeltError } from '../errors.js';

// The server also counts the byte that names the command, and the attributes that MySQL 8 lets a query have.
const PACKET_OVERHEAD = 16;

const limits = new WeakMap<object, number>();

/** The statement was not sent. A smaller one can succeed, so this is no outage. */
export class StatementTooLargeError extends PaybeltError {}

export function setPacketLimit(connection: object, maxAllowedPacket: number): void {
  limits.set(connection, maxAllowedPacket);
}

/** The server answers a statement that is too large by closing the connection, which would look like an outage. */
export function checkPacketLimit(connection: object, sql: string): void {
  const limit = limits.get(connection) ?? Infinity;
  if (3 * sql.length + PACKET_OVERHEAD < limit) return;
  const bytes = Buffer.byteLength(sql) + PACKET_OVERHEAD;
  if (bytes > limit) {
    throw new StatementTooLargeError(
      `A statement of ${bytes} bytes is over MySQL's max_allowed_packet of ${limit}`,
    );
  }
}
