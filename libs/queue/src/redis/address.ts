import { RedisRefusedError } from '../errors.js';
import { readTlsSettings, TLS_PARAMETERS, type TlsSettings } from './address-tls.js';

const DURABILITIES = ['full', 'everysec', 'disk', 'replicas', 'none'] as const;
const FAMILIES = ['0', '4', '6'];
const PARAMETERS = [
  'durability',
  'prefix',
  'db',
  'family',
  ...TLS_PARAMETERS,
  'sentinelUsername',
  'sentinelPassword',
];
// The URL class takes one host only, so the list of hosts is cut out first.
const NETWORK_URL = /^redis(s?)(?:\+(sentinel|cluster))?:\/\/(?:([^/?]*)@)?([^/?@]+)(.*)$/i;
const SOCKET_URL = /^(?:unix|redis\+unix|redis\+socket):\/\/(?:([^/?]*)@)?(\/[^?]+)(.*)$/i;
// Braces would change a key's Cluster slot, and a colon could make one prefix the start of another.
const PREFIX = /^[\w.-]{1,64}$/;

export type Durability = (typeof DURABILITIES)[number];

export interface Endpoint {
  host: string;
  port: number;
  /** A Unix socket, which is used in place of the host and the port. */
  path?: string;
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
  /** The IP version that host names resolve to; 0 takes either. */
  family: number;
  tls?: TlsSettings;
  sentinel?: SentinelAccess;
  /** The name that keeps this deployment's keys and channels apart from others'. Empty if there is none. */
  prefix: string;
  durability: Durability;
  waitsForReplicas: boolean;
}

interface UrlParts {
  topology: RedisAddress['topology'];
  isSecure: boolean;
  endpoints: Endpoint[];
  /** Holds the credentials, the path and the parameters. */
  url: URL;
}

/** Errors never quote the URL, which holds a password. */
export function parseAddress(text: string): RedisAddress {
  try {
    return readAddress(splitUrl(String(text).trim()));
  } catch (error) {
    const fault = error instanceof URIError ? 'has a bare % sign; write it as %25' : (error as Error).message;
    throw new RedisRefusedError(`The Redis URL ${fault}`);
  }
}

/** Whether the URL names a Cluster, where sharding a queue pays. Throws on a bad URL. */
export function isMultiPrimary(url: string): boolean {
  return parseAddress(url).topology === 'cluster';
}

export function nameOf({ host, port, path }: Endpoint): string {
  return path ?? `${host}:${port}`;
}

function splitUrl(text: string): UrlParts {
  const socket = SOCKET_URL.exec(text);
  if (socket) {
    const [, credentials = '', path, query] = socket;
    const endpoints = [{ host: 'localhost', port: 0, path: decodeURIComponent(path) }];
    const url = new URL(`redis://${credentials}@localhost${query}`);
    return { topology: 'single', isSecure: false, endpoints, url };
  }
  const parts = NETWORK_URL.exec(text);
  if (!parts) {
    throw new Error(
      'must have the form redis[s][+sentinel|+cluster]://[user:password@]host:port, or unix:///path/to/socket',
    );
  }
  const [, secure, kind = 'single', credentials = '', hosts, rest] = parts;
  const topology = kind.toLowerCase() as RedisAddress['topology'];
  const urls = hosts.split(',').map((host) => `redis://${credentials}@${host}${rest}`);
  if (!urls.every((each) => URL.canParse(each))) throw new Error('has a malformed host or port');
  if (topology === 'single' && urls.length > 1) {
    throw new Error('lists several hosts without +sentinel or +cluster');
  }
  const endpoints = urls.map((each) => endpointOf(new URL(each), topology === 'sentinel' ? 26379 : 6379));
  return { topology, isSecure: secure !== '', endpoints, url: new URL(urls[0]) };
}

function readAddress({ topology, isSecure, endpoints, url }: UrlParts): RedisAddress {
  const parameters = url.searchParams;
  const unknown = [...parameters.keys()].find((name) => !PARAMETERS.includes(name));
  if (unknown !== undefined) {
    throw new Error(`has the unknown parameter "${unknown}"; known are ${PARAMETERS.join(', ')}`);
  }
  const durability = oneOf(parameters, 'durability', DURABILITIES);
  const prefix = parameters.get('prefix');
  if (prefix !== null && !PREFIX.test(prefix)) {
    throw new Error('needs prefix to be 1 to 64 letters, digits, dots, hyphens or underscores');
  }

  const path = url.pathname.split('/').filter(Boolean).map(decodeURIComponent);
  const name = topology === 'sentinel' ? path.shift() : undefined;
  if (topology === 'sentinel' && !name) throw new Error("must end with the primary's name, as in /mymaster");
  const databases = new Set([...path, ...parameters.getAll('db')].map(Number));
  if (databases.size > 1) throw new Error('names more than one database');
  const [db = 0] = databases;
  if (!Number.isInteger(db) || db < 0 || (topology === 'cluster' && db > 0)) {
    throw new Error('has a database number that the server cannot have');
  }

  return {
    topology,
    endpoints,
    username: decodeURIComponent(url.username) || undefined,
    password: decodeURIComponent(url.password) || undefined,
    db,
    family: Number(oneOf(parameters, 'family', FAMILIES)),
    tls: readTlsSettings(
      parameters,
      isSecure,
      endpoints.map(({ host }) => host),
    ),
    sentinel: name
      ? {
          name,
          username: parameters.get('sentinelUsername') ?? undefined,
          password: parameters.get('sentinelPassword') ?? undefined,
        }
      : undefined,
    prefix: prefix ?? '',
    durability,
    waitsForReplicas:
      durability === 'replicas' || (['full', 'everysec'].includes(durability) && topology !== 'single'),
  };
}

/** The first choice is the default. */
function oneOf<Choice extends string>(
  parameters: URLSearchParams,
  name: string,
  choices: readonly Choice[],
): Choice {
  const wanted = parameters.get(name)?.toLowerCase() ?? choices[0];
  const choice = choices.find((each) => each === wanted);
  if (!choice) throw new Error(`needs ${name} to be one of ${choices.join(', ')}`);
  return choice;
}

function endpointOf({ hostname, port }: URL, defaultPort: number): Endpoint {
  return { host: hostname.replace(/^\[|]$/g, ''), port: Number(port || defaultPort) };
}
