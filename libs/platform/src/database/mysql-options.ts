import type { ConnectionOptions } from 'mysql2';
import { isLoopback } from '../loopback.js';
import { SettingError } from '../settings.js';
import { tlsOptions } from './mysql-options-tls.js';

const FORM = 'must look like mysql://user:password@host:3306/web_payments, with / ? # percent-encoded';

/** Each parameter, with the other names that hosts and other clients give it. */
const PARAMETERS = {
  ssl: [],
  'ssl-mode': [],
  sslaccept: [],
  ca: ['ssl-ca'],
  cert: ['ssl-cert'],
  key: ['ssl-key'],
  allowPublicKeyRetrieval: [],
  socketPath: ['socket'],
  charset: [],
} satisfies Record<string, string[]>;

type MysqlParameters = Partial<Record<keyof typeof PARAMETERS, string>>;

/** What mysql2 needs to reach the database of a `DATABASE_URL`. */
export function mysqlOptions(databaseUrl: string): ConnectionOptions {
  try {
    return readUrl(databaseUrl);
  } catch (error) {
    throw new SettingError('DATABASE_URL', error instanceof URIError ? FORM : (error as Error).message);
  }
}

function readUrl(databaseUrl: string): ConnectionOptions {
  if (!URL.canParse(databaseUrl)) throw new Error(FORM);
  const url = new URL(databaseUrl);
  const database = decodeURIComponent(url.pathname.slice(1));
  if (!['mysql:', 'mariadb:'].includes(url.protocol) || !url.hostname || !/^[^/@]+$/.test(database)) {
    throw new Error(FORM);
  }
  const parameters = readParameters(url.searchParams);
  if (parameters.charset !== undefined && !/^utf-?8/i.test(parameters.charset)) {
    throw new Error('needs charset to be utf8mb4, the only one that holds every name');
  }
  const server = {
    host: url.hostname.replace(/^\[|\]$/g, ''),
    port: Number(url.port || 3306),
    socketPath: parameters.socketPath,
  };
  return {
    ...server,
    user: decodeURIComponent(url.username),
    password: decodeURIComponent(url.password),
    database,
    ...tlsOptions(parameters, server),
    // Without TLS, MySQL 8 logs in with a key that someone on the path could replace with their own.
    allowPublicKeyRetrieval:
      isLoopback(url.hostname) || parameters.allowPublicKeyRetrieval?.toLowerCase() === 'true',
    charset: 'utf8mb4',
    timezone: 'Z',
    supportBigNumbers: true,
    bigNumberStrings: true,
  };
}

/** An unknown parameter is refused, because a misspelt TLS parameter must not end in a plain connection. */
function readParameters(query: URLSearchParams): MysqlParameters {
  const parameters: Record<string, string> = {};
  for (const [given, value] of query) {
    // Clients differ in letter case and hyphens, as in sslMode and ssl_mode. Only Prisma's sslcert is left
    // out, because it names the authority's certificate where ssl-cert names the client's.
    const isGiven = (name: string): boolean => given !== 'sslcert' && simplify(name) === simplify(given);
    const known = Object.entries(PARAMETERS).find(([name, aliases]) => [name, ...aliases].some(isGiven));
    if (!known) {
      throw new Error(
        `has the unknown parameter "${given}"; known are ${Object.keys(PARAMETERS).join(', ')}`,
      );
    }
    const [name] = known;
    if ((parameters[name] ?? value) !== value) throw new Error(`gives ${name} twice, with different values`);
    parameters[name] = value;
  }
  return parameters;
}

function simplify(name: string): string {
  return name.toLowerCase().replace(/[-_]/g, '');
}
