import { readFileSync } from 'node:fs';
import { connect, isIP, type Socket } from 'node:net';
import type { ConnectionOptions } from 'mysql2';

/** How much is checked: nothing but encryption, the certificate's authority, or its name too. */
type TlsMode = 'off' | 'encrypt' | 'verify-ca' | 'verify-name';

/** The ways to ask for TLS: ours and mysql2's, the MySQL client's, and Prisma's. */
const MODES = {
  ssl: {
    true: 'verify-name',
    false: 'off',
    insecure: 'encrypt',
    '{"rejectUnauthorized":true}': 'verify-name',
    '{"rejectUnauthorized":false}': 'encrypt',
  },
  'ssl-mode': {
    DISABLED: 'off',
    REQUIRED: 'encrypt',
    VERIFY_CA: 'verify-ca',
    VERIFY_IDENTITY: 'verify-name',
  },
  sslaccept: { strict: 'verify-name', accept_invalid_certs: 'encrypt' },
} satisfies Record<string, Record<string, TlsMode>>;

type TlsParameters = Partial<Record<keyof typeof MODES | 'ca' | 'cert' | 'key', string>>;

interface Server {
  host: string;
  port: number;
  socketPath?: string;
}

export function tlsOptions(
  parameters: TlsParameters,
  server: Server,
): Pick<ConnectionOptions, 'ssl' | 'stream'> {
  const mode = modeOf(parameters);
  if (mode === 'off') return {};
  const [ca, cert, key] = [parameters.ca, parameters.cert, parameters.key].map((file) =>
    file === undefined ? undefined : readFileSync(file),
  );
  const verifyIdentity = mode === 'verify-name';
  return {
    ssl: { ca, cert, key, rejectUnauthorized: mode !== 'encrypt', verifyIdentity },
    stream: verifyIdentity && isIP(server.host) && !server.socketPath ? () => connectByIp(server) : undefined,
  };
}

function modeOf(parameters: TlsParameters): TlsMode {
  const asked = new Set<TlsMode>();
  for (const [name, choices] of Object.entries<Record<string, TlsMode>>(MODES)) {
    const value = parameters[name as keyof typeof MODES]?.replaceAll(' ', '').toLowerCase();
    if (value === undefined) continue;
    const choice = Object.keys(choices).find((each) => each.toLowerCase() === value);
    if (!choice) throw new Error(`needs ${name} to be one of ${Object.keys(choices).join(', ')}`);
    // As in the MySQL client, REQUIRED checks the authority once one is named.
    asked.add(choice === 'REQUIRED' && parameters.ca ? 'verify-ca' : choices[choice]);
  }
  if (asked.size > 1) throw new Error('asks for TLS in two ways that disagree');
  const [mode = (parameters.ca ?? parameters.cert) ? 'verify-name' : 'off'] = asked;
  return mode;
}

/**
 * mysql2 gives TLS no name for an IP address. Node then takes the one that the socket looked up, or else
 * "localhost", which would refuse the right certificate and accept a wrong one.
 */
function connectByIp({ host, port }: Server): Socket {
  return Object.assign(connect({ host, port, noDelay: true, keepAlive: true }), { _host: host });
}
