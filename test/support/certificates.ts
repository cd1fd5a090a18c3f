import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { join } from 'node:path';

/** The paths of two PEM files. */
export interface Certificate {
  certificate: string;
  key: string;
}

/** A self-signed certificate for names such as `DNS:localhost,IP:127.0.0.1`. */
export function makeCertificate(folder: string, names: string): Certificate {
  const id = randomUUID();
  const [certificate, key] = [`${id}.crt`, `${id}.key`].map((name) => join(folder, name));
  execFileSync(
    'openssl',
    [
      ...'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1'.split(' '),
      ...['-subj', `/CN=${id}`, '-addext', `subjectAltName=${names}`, '-out', certificate, '-keyout', key],
    ],
    { stdio: 'ignore' },
  );
  return { certificate, key };
}
