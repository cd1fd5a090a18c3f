import { findBinary } from '../servers/binaries.js';

export interface Running {
  url: string;
  keyless: boolean;
  /** The address of each simulator that runs, by its provider's name. */
  simulators: Record<string, string | undefined>;
  dataDir: string;
  /** The MySQL client's options, if the database is private. */
  clientFile?: string;
}

const EXAMPLE =
  '{"first_name": "JOHN", "last_name": "DOE", "payment_mode": "CASH", "payment_ref_no": "-", "amount": 5000.25}';

export function banner({ url, keyless, simulators, dataDir, clientFile }: Running): string {
  const client = findBinary('mariadb') ? 'mariadb' : 'mysql';
  const authorization = keyless ? '' : ' -H "Authorization: Bearer $KEY"';
  return [
    '',
    'Paybelt is up. Ctrl-C stops it.',
    '',
    `  API       ${url}${keyless ? '  (no key needed, from this machine only)' : ''}`,
    `  Docs      ${url}/docs`,
    `  Console   ${url}/console`,
    `  Data      ${dataDir}`,
    ...Object.entries(simulators).flatMap(([name, at]) =>
      at ? `  Provider  "${name}" is a local simulator, at ${at}: no money moves` : [],
    ),
    '',
    `Send a payment${keyless ? '' : ', with one of your keys as KEY'}:`,
    `  curl -i -X POST ${url}/payments${authorization} -H "Content-Type: application/json" -d '${EXAMPLE}'`,
    '',
    ...(clientFile ? ['Open the database:', `  ${client} --defaults-file=${shellWord(clientFile)}`, ''] : []),
  ].join('\n');
}

function shellWord(text: string): string {
  return /^[\w./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'\\''`)}'`;
}
