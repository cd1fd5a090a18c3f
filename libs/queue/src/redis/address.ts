import { readFileSync } from 'node:fs';
import type { ConnectionOptions as TlsOptions } from 'node:tls';
import { RedisRefusedError } from '../errors.js';

const DURABILITIES = ['full', 'disk', 'replicas', 'none'] as const;
const PARAMETERS = ['durability', 'ca', 'sentinelUsername', 'sentinelPassword'];
// The URL class takes one host only, so the list of hosts is cut out first.
const URL_PARTS = /^redis(s?)(?:\+(sentinel|cluster))?:\/\/(?:([^/?]*)@)?([^/?@]+)(.*)$/i;

export interface Endpoint {
  host: string;
  port: number;
}

export interface SentinelAccess {
  name: string;
  username?: string;
  password?: string;
}

export interface RedisAddress {
  topology: 'single' | 'sentinel' | 'cluster';
  endpoints: Endpoint[];
  username?: string;
  password?: string;
  db: number;
  tls?: TlsOptions;
  sentinel?: SentinelAccess;
  checksDisk: boolean;
  checksEviction: boolean;
  waitsForReplicas: boolean;
}

/** Errors never quote the URL, which holds a password. */
export function parseAddress(url: string): RedisAddress {
  const parts = URL_PARTS.exec(String(url).trim());
  if (!parts) {
    throw refusal('must have the form redis[s][+sentinel|+cluster]://[user:password@]host:port');
  }
  const [, secure, kind = 'single', credentials = '', hosts, rest] = parts;
  const topology = kind.toLowerCase() as RedisAddress['topology'];
  const urls = hosts.split(',').map((host) => `redis://${credentials}@${host}${rest}`);
  if (!urls.every((each) => URL.canParse(each))) throw refusal('has a malformed host or port');
  if (topology === 'single' && urls.length > 1)
    throw refusal('lists several hosts without +sentinel or +cluster');

  const { username, password, pathname, searchParams } = new URL(urls[0]);
  const unknown = [...searchParams.keys()].find((name) => !PARAMETERS.includes(name));
  if (unknown) throw refusal(`has the unknown parameter "${unknown}"; known are ${PARAMETERS.join(', ')}`);
  const durability = DURABILITIES.find(
    (each) => each === (searchParams.get('durability') ?? 'full').toLowerCase(),
  );
  if (!durability) throw refusal(`needs durability to be one of ${DURABILITIES.join(', ')}`);
  const ca = searchParams.get('ca');
  if (ca && !secure) throw refusal('names a ca, so it must start with rediss');

  const path = pathname.split('/').filter(Boolean).map(decode);
  const name = topology === 'sentinel' ? path.shift() : undefined;
  if (topology === 'sentinel' && !name) throw refusal("must end with the primary's name, as in /mymaster");
  const db = Number(path[0] ?? 0);
  if (!Number.isInteger(db) || db < 0 || (topology === 'cluster' && db > 0)) {
    throw refusal('has a database number that the server cannot have');
  }

  return {
    topology,
    endpoints: urls.map((each) => endpointOf(new URL(each), topology === 'sentinel' ? 26379 : 6379)),
    username: decode(username) || undefined,
    password: decode(password) || undefined,
    db,
    tls: secure ? { ca: ca ? readFileSync(ca) : undefined } : undefined,
    sentinel: name
      ? {
          name,
          username: searchParams.get('sentinelUsername') ?? undefined,
          password: searchParams.get('sentinelPassword') ?? undefined,
        }
      : undefined,
    checksDisk: durability === 'full' || durability === 'disk',
    checksEviction: durability !== 'none',
    waitsForReplicas: durability === 'replicas' || (durability === 'full' && topology !== 'single'),
  };
}

/** Whether the URL names a Cluster, where sharding a queue pays. Throws on a bad URL. */
export function isMultiPrimary(url: string): boolean {
  return parseAddress(url).topology === 'cluster';
}

export function nameOf({ host, port }: Endpoint): string {
  return `${host}:${port}`;
}

function endpointOf({ hostname, port }: URL, defaultPort: number): Endpoint {
  return { host: hostname.replace(/^\[|]$/g, ''), port: Number(port || defaultPort) };
}

function decode(part: string): string {
  try {
    return decodeURIComponent(part);
  } catch {
    throw refusal('has a bare % sign; write it as %25');
  }
}

function refusal(fault: string): RedisRefusedError {
  return new RedisRefusedError(`The Redis URL ${fault}`);
}
