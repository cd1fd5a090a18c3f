import { Injectable, Logger } from '@nestjs/common';
import { EndpointSecrets, secretsInOverlap } from '../endpoints/endpoint-secrets.js';
import { standard } from '../schemes/standard.js';
import type { Endpoint } from '../storage/entities.js';
import type { Target } from './webhook-http-client.js';

/** Decrypts what the calls to an endpoint need, once for each change of it. */
@Injectable()
export class Targets {
  private readonly logger = new Logger('Outbound');
  private readonly known = new Map<number, { version: string; target?: Target }>();

  constructor(private readonly secrets: EndpointSecrets) {}

  /** Undefined if this process's `SECRETS_KEY` does not fit. */
  of(endpoint: Endpoint, now: number): Target | undefined {
    const { seq, id, url, secret, revision } = endpoint;
    const version = `${revision} ${secret.toString('base64')} ${secretsInOverlap(endpoint, now).length}`;
    const known = this.known.get(seq);
    if (known?.version === version) return known.target;

    const keys = this.secrets.openSecrets(endpoint, now)?.map((text) => standard.key!(text));
    const headers = this.secrets.openHeaders(endpoint);
    const target = keys && headers && { endpoint: id, url: new URL(url), keys, headers };
    if (!target) {
      this.logger.error("SECRETS_KEY does not decrypt an endpoint's secret, so its deliveries wait", {
        endpoint_id: id,
      });
    }
    this.known.set(seq, { version, target });
    return target;
  }
}
