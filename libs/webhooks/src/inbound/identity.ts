import { hash } from 'node:crypto';

const LONGEST_LABEL = 255;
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

/** The hex digits of the first payment id in a body. Providers echo it from the charge's metadata. */
export function namedPayment(body: Buffer): string | undefined {
  for (let at = body.indexOf('pay_'); at >= 0; at = body.indexOf('pay_', at + 4)) {
    const digits = body.toString('latin1', at + 4, at + 44);
    if (/^[0-9a-f]{40}$/.test(digits)) return digits;
  }
  return undefined;
}
