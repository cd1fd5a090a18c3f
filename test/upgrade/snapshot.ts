import { Redis } from 'ioredis';
import type { TestDatabase } from '../support/database.js';

/** All that a release stored, in a form that any supported MySQL, MariaDB and Redis can load. */
export interface Snapshot {
  /** The statements by which that release's `migrate` made its tables. */
  schema: string[];
  tables: Record<string, Record<string, Cell>[]>;
  /** Each key as the command that writes it. One character stands for one byte. */
  redis: string[][];
}

type Cell = string | number | null | { hex: string };

const COMMANDS_BY_TYPE: Record<string, { read: string[]; write: string }> = {
  string: { read: ['GET'], write: 'SET' },
  list: { read: ['LRANGE', '0', '-1'], write: 'RPUSH' },
  hash: { read: ['HGETALL'], write: 'HSET' },
  set: { read: ['SMEMBERS'], write: 'SADD' },
  zset: { read: ['ZRANGE', '0', '-1', 'WITHSCORES'], write: 'ZADD' },
};

export async function readTables(database: TestDatabase): Promise<Snapshot['tables']> {
  const tables: Snapshot['tables'] = {};
  for (const row of await database.query('SHOW TABLES')) {
    const [table] = Object.values(row);
    const rows = await database.query(`SELECT * FROM ${table}`);
    tables[table] = rows.map((cells) =>
      mapCells(cells, (cell) => (Buffer.isBuffer(cell) ? { hex: cell.toString('hex') } : cell)),
    );
  }
  return tables;
}

export async function readRedis(url: string): Promise<Snapshot['redis']> {
  const redis = new Redis(url, { protocol: 2 });
  const commands = [];
  for (const key of (await redis.keys('*')).sort()) {
    const type = await redis.type(key);
    const { read, write } = COMMANDS_BY_TYPE[type];
    const values = [await redis.callBuffer(read[0], key, ...read.slice(1))].flat() as Buffer[];
    // ZADD takes each score before its member.
    if (type === 'zset') values.reverse();
    commands.push([write, key, ...values.map((value) => value.toString('latin1'))]);
  }
  redis.disconnect();
  return commands;
}

export async function loadSnapshot(snapshot: Snapshot, database: TestDatabase, redisUrl: string) {
  for (const statement of snapshot.schema) await database.query(statement);
  for (const [table, rows] of Object.entries(snapshot.tables)) {
    for (const row of rows) await database.query(`INSERT INTO ${table} SET ?`, [withBuffers(row)]);
  }
  const redis = new Redis(redisUrl, { protocol: 2 });
  for (const [command, ...args] of snapshot.redis) {
    await redis.call(command, ...args.map((text) => Buffer.from(text, 'latin1')));
  }
  redis.disconnect();
}

export function withBuffers(row: Record<string, Cell>) {
  return mapCells(row, (cell) => (cell?.hex === undefined ? cell : Buffer.from(cell.hex, 'hex')));
}

function mapCells(row: Record<string, any>, change: (cell: any) => any) {
  return Object.fromEntries(Object.entries(row).map(([column, cell]) => [column, change(cell)]));
}
