import { createPool } from 'mysql2/promise';

/** A whole transaction takes one round trip. */
export const pool = createPool({
  uri: process.env.DATABASE_URL,
  timezone: 'Z',
  charset: 'utf8mb4',
  allowPublicKeyRetrieval: true,
  multipleStatements: true,
});
