import { readFileSync } from 'node:fs';
import type { ConnectionOptions } from 'mysql2';
import { isLoopback } from '../loopback.js';
import { SettingError } from '../settings.js';

const FORM = 'must look like mysql://user:password@host:3306/web_payments, with / ? # percent-encoded';
const PARAMETERS = ['ssl', 'ca', 'cert', 'key', 'allowPublicKeyRetrieval'];

/** What mysql2 needs to reach the database of a `DATABASE_URL`. */
export function mysqlOptions(databaseUrl: string): ConnectionOptions {
  try {
    return read(databaseUrl);
  } catch (error) {
    throw new SettingError('DATABASE_URL', error instanceof URIError ? FORM : (error as Error).message);
  }
}

function read(databaseUrl: string): ConnectionOptions {
  if (!URL.canParse(databaseUrl)) throw new Error(FORM);
  const url = new URL(databaseUrl);
  const database = decodeURIComponent(url.pathname.slice(1));
  if (!['mysql:', 'mariadb:'].includes(url.protocol) || !url.hostname || !/^[^/@]+$/.test(database)) {
    throw new Error(FORM);
  }
  // A misspelt TLS parameter must not end in a plain connection.
  if ([...url.searchParams.keys()].some((name) => !PARAMETERS.includes(name))) {
    throw new Error(`takes only the parameters ${PARAMETERS.join(', ')}`);
  }
  return {
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port || 3306),
    user: decodeURIComponent(url.username),
    password: decodeURIComponent(url.password),
    database,
    ssl: tlsOptions(url.searchParams),
    // Without TLS, MySQL 8 logs in with a key that a man in the middle could replace with his own.
    allowPublicKeyRetrieval:
      isLoopback(url.hostname) || url.searchParams.get('allowPublicKeyRetrieval') === 'true',
    charset: 'utf8mb4',
    timezone: 'Z',
    supportBigNumbers: true,
    bigNumberStrings: true,
  };
}

function tlsOptions(parameters: URLSearchParams): ConnectionOptions['ssl'] {
  const [ca, cert, key] = ['ca', 'cert', 'key'].map((name) => {
    const file = parameters.get(name);
    return file === null ? undefined : readFileSync(file);
  });
  const mode = parameters.get('ssl')?.toLowerCase() ?? String(Boolean(ca ?? cert));
  if (mode === 'false') return undefined;
  if (mode !== 'true' && mode !== 'insecure') throw new Error('ssl must be true, false or insecure');
  return { ca, cert, key, rejectUnauthorized: mode === 'true', verifyIdentity: mode === 'true' };
}
