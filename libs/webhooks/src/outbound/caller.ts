import { Injectable } from '@nestjs/common';
import { ByteBudget, Database, sqlValue } from '#platform';
import { Batcher } from '#queue';
import { idBytes } from '../inbound/identity.js';
import type { WebhookEvent } from '../storage/entities.js';
import type { Content } from './feed.js';
import { type Outcome, type Target, WebhookHttpClient } from './webhook-http-client.js';

/** The large bodies of all of a process's calls. It has room for the largest webhook. */
const LARGE_BODIES_BYTES = 32 * 2 ** 20;
const READ_BYTES = 2 * 2 ** 20;

/** Makes a call. A large body is read just before it, once there is memory for it. */
@Injectable()
export class Caller {
  private readonly memory = new ByteBudget(LARGE_BODIES_BYTES);
  private readonly bodies = new Batcher(
    (wanted: { id: string; bytes: number }[]) => this.readBodies(wanted),
    {
      maxItems: 100,
      maxBytes: READ_BYTES,
      bytesOf: ({ bytes }) => bytes,
    },
  );

  constructor(
    private readonly client: WebhookHttpClient,
    private readonly database: Database,
  ) {}

  /** Rejects only if MySQL cannot be read. */
  call(target: Target, id: string, content: Content): Promise<Outcome> {
    return content.body
      ? this.client.send(target, id, content, content.body)
      : this.callLarge(target, id, content);
  }

  private async callLarge(target: Target, id: string, content: Content): Promise<Outcome> {
    let release!: () => void;
    await new Promise<void>((resolve) => (release = this.memory.reserve(content.bytes, resolve)));
    try {
      const body = await this.bodies.add({ id, bytes: content.bytes });
      if (!body) return { startedAt: performance.now(), durationMs: 0, error: 'body_erased' };
      return await this.client.send(target, id, content, body);
    } finally {
      release();
    }
  }

  private async readBodies(wanted: { id: string }[]): Promise<(Buffer | undefined)[]> {
    const ids = wanted.map(({ id }) => idBytes(id));
    const rows = await this.database.query<Pick<WebhookEvent, 'id' | 'body'>[]>(
      `SELECT id, body FROM webhook_events WHERE id IN (${sqlValue(ids)}) AND redacted_at IS NULL`,
    );
    return ids.map((id) => rows.find((row) => row.id.equals(id))?.body);
  }
}
