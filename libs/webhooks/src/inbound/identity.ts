import { hash } from 'node:crypto';

const LONGEST_LABEL = 255;
const MAX_NAMED_PAYMENTS = 100;
const UNFIT = /[\p{Cc}\p{Cs}]/gu;

export const WEBHOOK_ID = /^wh_[0-9a-f]{32}$/i;

export function webhookId(source: string, deliveryId: string): string {
  return `wh_${hash('sha256', `${source}/${deliveryId}`).slice(0, 32)}`;
}

export function idBytes(id: string): Buffer {
  return Buffer.from(id.slice(id.indexOf('_') + 1), 'hex');
}

/** An id that its column cannot hold is replaced by its hash, which keeps it apart from all others. */
export function storableId(id: string): string {
  if (id.length <= LONGEST_LABEL && id.search(UNFIT) < 0) return id;
  return `sha256:${hash('sha256', Buffer.from(id, 'utf16le'))}`;
}

export function storableType(type: string | undefined): string | undefined {
  return type?.slice(0, LONGEST_LABEL).replace(UNFIT, '\ufffd') || undefined;
}

/** The first payment ids in a body or a query. Providers echo them from the charge's metadata. */
export function namedPayments(text: Buffer): string[] {
  const ids = new Set<string>();
  for (
    let at = text.indexOf('pay_');
    at >= 0 && ids.size < MAX_NAMED_PAYMENTS;
    at = text.indexOf('pay_', at + 4)
  ) {
    const id = text.toString('latin1', at, at + 44);
    if (/^pay_[0-9a-f]{40}$/.test(id)) ids.add(id);
  }
  return [...ids];
}
