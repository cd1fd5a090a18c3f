import type { EntityManager } from 'typeorm';
import { MOST_VALUES_PER_LIST } from '#payments';
import { sqlValue } from '#platform';
import { namedPayments, WEBHOOK_ID } from '../inbound/identity.js';
import type { ReceivedWebhook } from '../inbound/webhook-store.js';
import { BUILT_IN_SCHEMES } from '../schemes/schemes.js';
import { RedactedId } from './redacted-id.entity.js';

/** Of a new webhook, this much is looked at for ids other than a payment's own. */
const READ_BYTES = 2 ** 16;
const ID_PREFIX = /^[a-z]{2,5}_/;

/** A shorter id, or a number of up to 13 digits such as a time, could stand in any webhook by chance. */
export function isDistinctive(id: string): boolean {
  return id.length >= (/^\d+$/.test(id) ? 14 : 10);
}

/** Whether the id stands in the webhook as a whole, and not as a part of a longer one. */
export function names({ body, query }: Pick<ReceivedWebhook, 'body' | 'query'>, id: string): boolean {
  return [body, Buffer.from(query ?? '')].some((text) => {
    const isBoundary = (at: number): boolean => !/[\w-]/.test(String.fromCharCode(text[at] ?? 0));
    for (let at = text.indexOf(id); at >= 0; at = text.indexOf(id, at + 1)) {
      // A payment's own id is too long to be a part of another.
      if (id.startsWith('pay_') && id.length === 44) return true;
      if (isBoundary(at - 1) && isBoundary(at + Buffer.byteLength(id))) return true;
    }
    return false;
  });
}

/** What a webhook adds to the ids of a payment that it belongs to. */
export function idsFrom({ id, scheme, body }: ReceivedWebhook): string[] {
  const sender = BUILT_IN_SCHEMES.find(({ name }) => name === scheme);
  return [id, ...(sender?.linkedIds?.(body.toString('latin1', 0, READ_BYTES)) ?? [])];
}

export async function addRedactedIds(manager: EntityManager, payment: string, ids: string[]): Promise<void> {
  if (ids.length === 0) return;
  const rows = [...new Set(ids)].map((id) => ({
    id,
    payment,
    shape: `${ID_PREFIX.exec(id)?.[0] ?? ''}${id.length}`,
    is_searched: WEBHOOK_ID.test(id),
  }));
  await manager
    .createQueryBuilder()
    .insert()
    .into(RedactedId)
    .values(rows)
    .orIgnore()
    .updateEntity(false)
    .execute();
}

/** The redacted payments that some of these webhooks name, each with those webhooks. */
export async function findRedactedPayments(
  manager: EntityManager,
  webhooks: ReceivedWebhook[],
): Promise<Map<string, ReceivedWebhook[]>> {
  const found = new Map<string, ReceivedWebhook[]>();
  const shapes = await manager.query<{ shape: string }[]>('SELECT DISTINCT shape FROM webhook_redacted_ids');
  if (shapes.length === 0) return found;

  // Looking up every word of every webhook would cost more than storing it, so only words of a known shape are.
  const pattern = patternOf(shapes.map(({ shape }) => shape));
  const webhooksById = new Map<string, ReceivedWebhook[]>();
  for (const webhook of webhooks) {
    for (const id of possibleIds(webhook, pattern)) {
      if (webhooksById.has(id)) webhooksById.get(id)!.push(webhook);
      else webhooksById.set(id, [webhook]);
    }
  }
  const ids = [...webhooksById.keys()];
  for (let start = 0; start < ids.length; start += MOST_VALUES_PER_LIST) {
    const known = await manager.query<Pick<RedactedId, 'id' | 'payment'>[]>(
      `SELECT id, payment FROM webhook_redacted_ids WHERE id IN (${sqlValue(ids.slice(start, start + MOST_VALUES_PER_LIST))})`,
    );
    for (const { id, payment } of known) {
      found.set(payment, [...(found.get(payment) ?? []), ...(webhooksById.get(id) ?? [])]);
    }
  }
  return found;
}

/** Matches each whole word that has one of these shapes, unless it is the name of a JSON field. */
function patternOf(shapes: string[]): RegExp {
  const words = shapes.map((shape) => {
    const prefix = ID_PREFIX.exec(shape)?.[0] ?? '';
    return `${prefix}[\\w-]{${Number(shape.slice(prefix.length)) - prefix.length}}`;
  });
  return new RegExp(`(?<![\\w-])(?:${words.join('|')})(?![\\w-]|":)`, 'g');
}

function possibleIds({ body, query }: ReceivedWebhook, pattern: RegExp): Set<string> {
  const inQuery = query ? [...namedPayments(Buffer.from(query)), ...(query.match(pattern) ?? [])] : [];
  const inBody = body.toString('latin1', 0, READ_BYTES).match(pattern) ?? [];
  return new Set([...inQuery, ...namedPayments(body), ...inBody]);
}
