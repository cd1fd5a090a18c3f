import { QueryFailedError } from 'typeorm';
import { StatementTooLargeError } from './packet-limit.js';

interface DriverError extends Error {
  code?: string;
  errno?: number;
  sqlState?: string;
}

const DEADLOCK = 1213;
const LOCK_TIMEOUT = 1205;
const DUPLICATE_KEY = 1062;
const SIGNAL_STATE = '45000';
// Refused values whose SQL state does not say so.
const BAD_VALUE = Object.values({ truncated: 1265, ofWrongType: 1366, againstCheck: 3819 });

// The server answers, but nothing that a caller sends could succeed.
const SERVER_CANNOT_WORK = new Set(
  Object.values({
    outOfDiskOrMemory: [3, 1021, 1030, 1037, 1041, 1114, 1135, 1180, 1598],
    outOfConnections: [1040, 1203, 1226],
    shuttingDownOrKilled: [1047, 1053, 1158, 1159, 1160, 1161, 1317, 1927, 3169, 4031],
    readOnly: [1036, 1290, 1792, 1836, 1874, 1881],
    cannotLog: [1665],
    notLoggedIn: [1044, 1045, 1049],
    contended: [LOCK_TIMEOUT, DEADLOCK, 1969, 3024, 3101],
  }).flat(),
);

// A missing table, column or privilege: either ours, or one that a trigger needs for only some rows.
const SCHEMA_OR_PRIVILEGE = new Set([1054, 1142, 1143, 1146]);

const WRONG_LOGIN = /ACCESS_DENIED|PUBLIC_KEY_RETRIEVAL|SECURE_TRANSPORT|HANDSHAKE_NO_SSL|AUTH_MODE/;
const WRONG_CERTIFICATE = /certificate|altnames/i;

export function isDeadlock(error: unknown): boolean {
  return driverErrorOf(error)?.errno === DEADLOCK;
}

export function isLockTimeout(error: unknown): boolean {
  return driverErrorOf(error)?.errno === LOCK_TIMEOUT;
}

/** An error without a SQL state never reached the server, or lost it. */
export function isOutage(error: unknown): boolean {
  const cause = driverErrorOf(error);
  if (!cause) return false;
  return cause.sqlState === undefined ? 'fatal' in cause : SERVER_CANNOT_WORK.has(cause.errno ?? 0);
}

/** The server's error does not tell whether this statement is at fault, or whether any write would fail. */
export function mayBeOutage(error: unknown): boolean {
  return driverErrorOf(error)?.sqlState !== undefined && !isOutage(error) && !isRefusedRow(error);
}

export function isSchemaOrPrivilegeError(error: unknown): boolean {
  return SCHEMA_OR_PRIVILEGE.has(driverErrorOf(error)?.errno ?? 0);
}

export function isDuplicateKey(error: unknown): boolean {
  return driverErrorOf(error)?.errno === DUPLICATE_KEY;
}

export function isTooLarge(error: unknown): boolean {
  return (driverErrorOf(error) ?? error) instanceof StatementTooLargeError;
}

/** MySQL refused the values themselves, by their type or by a constraint, so trying again cannot help. */
export function isDataError(error: unknown): boolean {
  const { sqlState = '', errno = 0 } = driverErrorOf(error) ?? {};
  return /^2[23]/.test(sqlState) || BAD_VALUE.includes(errno);
}

/** By its values, or by a trigger's SIGNAL. */
export function isRefusedRow(error: unknown): boolean {
  return isDataError(error) || driverErrorOf(error)?.sqlState === SIGNAL_STATE;
}

/** For an error from connecting: what is wrong with DATABASE_URL, if waiting cannot help. */
export function refusalOf(error: unknown): string | undefined {
  const { code = '', message = '' } = Object(error) as Partial<DriverError>;
  if (code.includes('PUBLIC_KEY')) {
    return 'this server needs ?ssl=true, or ?allowPublicKeyRetrieval=true on a network that you trust';
  }
  const isRefusal = WRONG_LOGIN.test(code) || WRONG_CERTIFICATE.test(message);
  return isRefusal ? `cannot log in: ${message}` : undefined;
}

/** TypeORM and mysql2 attach the statement and its values to an error, and any logger would print them. */
export function removeStatement(error: unknown): void {
  for (let each = error; each instanceof Error; each = each.cause) {
    if (!(each instanceof QueryFailedError)) continue;
    for (const holder of [each, each.driverError as object]) {
      for (const name of ['query', 'parameters', 'sql']) Reflect.deleteProperty(holder, name);
    }
  }
}

function driverErrorOf(error: unknown): DriverError | undefined {
  return error instanceof QueryFailedError ? (error.driverError as DriverError) : undefined;
}
