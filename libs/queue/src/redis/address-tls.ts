import { readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import {
  checkServerIdentity,
  type ConnectionOptions,
  createSecureContext,
  type SecureContext,
} from 'node:tls';

export const TLS_PARAMETERS = ['ssl', 'ca', 'cert', 'key', 'servername'];

export interface TlsSettings {
  secureContext: SecureContext;
  /** What `secureContext` was made from, since a context cannot be handed to another thread. */
  files: { ca?: string; cert?: string; key?: string };
  checksCertificate: boolean;
  /** The hosts that the URL lists. */
  hosts: string[];
  /** The name that every certificate must have, if the URL gives one. */
  servername?: string;
}

/** Throws the rest of a sentence that starts with "The Redis URL". */
export function readTlsSettings(
  parameters: URLSearchParams,
  isSecure: boolean,
  hosts: string[],
): TlsSettings | undefined {
  if (!isSecure) {
    const given = TLS_PARAMETERS.find((name) => parameters.has(name));
    if (given) throw new Error(`has the parameter "${given}", so it must start with rediss`);
    return undefined;
  }
  const mode = parameters.get('ssl')?.toLowerCase() ?? 'true';
  if (mode !== 'true' && mode !== 'insecure') throw new Error('needs ssl to be true or insecure');
  if (mode === 'insecure' && (parameters.has('ca') || parameters.has('servername'))) {
    throw new Error('has ssl=insecure, under which its ca or servername would not be checked');
  }
  if (parameters.has('cert') !== parameters.has('key'))
    throw new Error('needs both cert and key, or neither');
  return {
    ...readCertificates(parameters),
    checksCertificate: mode === 'true',
    hosts,
    servername: parameters.get('servername') || undefined,
  };
}

/**
 * A Cluster or a Sentinel usually announces its servers by IP address, while their certificate is for the
 * name in the URL. So a server that the URL does not list may also prove one of the URL's names.
 */
export function certificateNamesFor(host: string, { hosts, servername }: TlsSettings): string[] {
  const alternatives = hosts.includes(host) ? [] : hosts.filter((each) => !isIP(each));
  return servername ? [servername] : [host, ...alternatives];
}

export function tlsOptionsFor(host: string, settings: TlsSettings): ConnectionOptions {
  const { secureContext, checksCertificate } = settings;
  const names = certificateNamesFor(host, settings);
  return {
    secureContext,
    rejectUnauthorized: checksCertificate,
    servername: names.find((name) => !isIP(name)),
    checkServerIdentity: (_, certificate) => {
      const mismatches = names.map((name) => checkServerIdentity(name, certificate));
      return mismatches.includes(undefined) ? undefined : mismatches[0];
    },
  };
}

function readCertificates(parameters: URLSearchParams): Pick<TlsSettings, 'secureContext' | 'files'> {
  try {
    const [ca, cert, key] = ['ca', 'cert', 'key'].map((name) => {
      const file = parameters.get(name);
      return file === null ? undefined : readFileSync(file, 'utf8');
    });
    return { secureContext: createSecureContext({ ca, cert, key }), files: { ca, cert, key } };
  } catch (cause) {
    throw new Error(`names a ca, cert or key file that cannot be used: ${(cause as Error).message}`, {
      cause,
    });
  }
}
