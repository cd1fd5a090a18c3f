import { hash, randomBytes } from 'node:crypto';
import { splitId } from '../../model/payment-id.js';

// A refund's id is built like a payment's: a hash of its key, then a hash of the key and the request.
// Ids are stored, so none of this can change.

const REFUND_ID = /^ref_[0-9a-f]{40}$/;

/** A key belongs to one client and one payment. */
export function refundId(paymentId: string, client: string, key: string, canonicalRequest: string): string {
  return `ref_${digitsOfKey(paymentId, client, key, canonicalRequest)}`;
}

export function captureId(paymentId: string, client: string, key: string, canonicalRequest: string): string {
  return `cap_${digitsOfKey(paymentId, client, key, canonicalRequest)}`;
}

function digitsOfKey(paymentId: string, client: string, key: string, canonicalRequest: string): string {
  const keyHash = hash('sha256', `${paymentId}\n${client}\n${key}`).slice(0, 24);
  return keyHash + hash('sha256', keyHash + canonicalRequest).slice(0, 16);
}

/** For a refund that was made at the provider. No client has an empty name, so it meets no client's key. */
export function foreignRefundId(paymentId: string, providerId: string): string {
  return refundId(paymentId, '', providerId, '');
}

export function haveSameKey(id: string, otherId: string): boolean {
  return id.slice(0, 3) === otherId.slice(0, 3) && splitId(id).keyHash === splitId(otherId).keyHash;
}

/** The id that the text spells, in any letter case, or undefined. */
export function parseRefundId(text: string): string | undefined {
  const id = text.trim().toLowerCase();
  return REFUND_ID.test(id) ? id : undefined;
}

export function newOperationId(kind: 'capture' | 'cancel' | 'complete'): string {
  return `${kind.slice(0, 3)}_${randomBytes(20).toString('hex')}`;
}
