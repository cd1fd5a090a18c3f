import { RedisRefusedError } from '../errors.js';
import type { Endpoint } from './address.js';
import type { Connection } from './connection.js';

/** What those who decide on failovers say about a primary. */
export interface PrimaryStatus {
  /** False once a replica has been promoted in its place, or is about to be. */
  isPrimary: boolean;
  /** How many replicas a failover could promote, whether or not they are connected now. */
  knownReplicas: number;
}

/** Knows where the primaries are. There is one for each topology. */
export interface Locator {
  ownerOf(key: string): Endpoint | undefined;
  primaries(): Endpoint[];
  refresh(): Promise<void>;
  /** Absent where there are no failovers. With `quick`, a majority's answer is enough. */
  statusOf?(endpoint: Endpoint, connection: Connection, quick: boolean): Promise<PrimaryStatus>;
  unref?(): void;
  close?(): void;
}

/** When nobody could be asked, a wrong setting says more than a server that is down. */
export function mostInformative(failures: Error[]): Error {
  return failures.find((failure) => failure instanceof RedisRefusedError) ?? failures[0];
}
