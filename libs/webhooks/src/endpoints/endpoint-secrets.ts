import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { Injectable } from '@nestjs/common';
import { Commits } from '#payments';
import { ConflictError } from '#platform';
import type { Endpoint, OldSecret } from '../storage/entities.js';
import { OutboundSettings } from './outbound-settings.js';
import { changeEndpoint } from './change-endpoint.js';
import type { EndpointHeaders } from './endpoint-fields.js';
import type { SecretBox } from './secret-box.js';

/** Each adds a signature to every call. */
const MAX_OLD_SECRETS = 10;

type SecretColumns = Pick<Endpoint, 'secret' | 'old_secrets' | 'headers'>;

export function secretsInOverlap({ old_secrets }: Pick<Endpoint, 'old_secrets'>, now: number): OldSecret[] {
  return (old_secrets ?? []).filter(({ expiresAt }) => expiresAt > now);
}

/** Each earlier secret keeps its own overlap. An overlap of zero is for a leak, so it ends all of them. */
export function rotated(
  endpoint: Endpoint,
  sealed: Buffer,
  overlapMs: number,
  now: number,
): Partial<SecretColumns> {
  if (overlapMs === 0) return { secret: sealed, old_secrets: null };
  const earlier = secretsInOverlap(endpoint, now);
  if (earlier.length >= MAX_OLD_SECRETS) {
    throw new ConflictError(
      `${MAX_OLD_SECRETS} earlier secrets still sign. Wait for an overlap to end, or end all with overlap_seconds 0`,
    );
  }
  const retired = { sealed: endpoint.secret.toString('base64'), expiresAt: now + overlapMs };
  return { secret: sealed, old_secrets: [retired, ...earlier] };
}

/** Makes, encrypts and decrypts endpoints' signing secrets and headers. */
@Injectable()
export class EndpointSecrets {
  private readonly box: SecretBox;

  constructor(
    private readonly commits: Commits,
    settings: OutboundSettings,
  ) {
    this.box = settings.secrets;
  }

  newSecret(id: string): { secret: string; sealed: Buffer } {
    const secret = `whsec_${randomBytes(32).toString('base64')}`;
    return { secret, sealed: this.seal(secret, id) };
  }

  headerColumns(id: string, headers: EndpointHeaders): Pick<Endpoint, 'headers' | 'header_names'> {
    const names = Object.keys(headers);
    if (names.length === 0) return { headers: null, header_names: null };
    return { headers: this.seal(JSON.stringify(headers), id), header_names: names };
  }

  /** Undefined if SECRETS_KEY does not fit. */
  openHeaders({ id, headers }: Pick<Endpoint, 'id' | 'headers'>): EndpointHeaders | undefined {
    const json = headers ? this.box.open(headers, id) : '{}';
    return json === undefined ? undefined : (JSON.parse(json) as EndpointHeaders);
  }

  /** The current secret and those still in their overlap. Undefined if SECRETS_KEY does not fit the current one. */
  openSecrets(endpoint: Endpoint, now: number): string[] | undefined {
    const current = this.box.open(endpoint.secret, endpoint.id);
    const old = secretsInOverlap(endpoint, now).flatMap(
      ({ sealed }) => this.box.open(Buffer.from(sealed, 'base64'), endpoint.id) ?? [],
    );
    return current === undefined ? undefined : [current, ...old];
  }

  /** Encrypts with the current key whatever is still encrypted with the older one. */
  async reseal(endpoint: Endpoint): Promise<void> {
    const { secret, headers, old_secrets } = endpoint;
    if (isDeepStrictEqual(this.resealed(endpoint), { secret, headers, old_secrets })) return;
    await changeEndpoint(this.commits, endpoint.id, (current) => this.resealed(current));
  }

  private resealed({ id, secret, headers, old_secrets }: Endpoint): SecretColumns {
    const reseal = (sealed: Buffer): Buffer => this.box.reseal(sealed, id) ?? sealed;
    return {
      secret: reseal(secret),
      headers: headers && reseal(headers),
      old_secrets:
        old_secrets?.map((old) => ({
          ...old,
          sealed: reseal(Buffer.from(old.sealed, 'base64')).toString('base64'),
        })) ?? null,
    };
  }

  private seal(text: string, id: string): Buffer {
    if (!this.box.canSeal) {
      throw new ConflictError(
        "Set SECRETS_KEY on the gateway and the processors: it encrypts endpoints' secrets",
      );
    }
    return this.box.seal(text, id);
  }
}
