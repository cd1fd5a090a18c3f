import type { EntityManager } from 'typeorm';
import { fingerprintOf, hashKey, keyAtPosition, keyOfClient, splitId } from '../model/payment-id.js';
import { readKeys } from '../storage/key-owners.js';
import { selectPaymentsById } from '../model/select-payments.js';
import { LARGEST_BATCH } from '../model/create-payment.dto.js';
import { type AcceptedPayment, type BatchNote, canonicalText } from '../model/payment-codec.js';

// A batch's header gives each payment a key by its position. If the batch is resent with a line inserted, most
// payments meet a key that is taken, but the last moves to a free one and would be stored a second time.

export interface BatchPayment {
  id: string;
  payment: AcceptedPayment;
  note: BatchNote;
}

/** What the processor needs to recognize each of these payments at another position of the batch. */
export function batchNotes(key: string, payments: AcceptedPayment[], hasOtherKeys: boolean): BatchNote[] {
  const texts = payments.map(canonicalText);
  const copies = new Map<string, number>();
  for (const text of texts) copies.set(text, (copies.get(text) ?? 0) + 1);
  // Payments with keys of their own leave gaps, so a payment can have moved from any position.
  const positions = hasOtherKeys ? LARGEST_BATCH : payments.length;
  return texts.map((text) => ({ key, positions, copies: copies.get(text)! }));
}

/** The ids of the payments that are already stored under their batch's key as often as the batch holds them. */
export async function findMovedPayments(
  manager: EntityManager,
  payments: BatchPayment[],
): Promise<Set<string>> {
  const batches = new Map<string, BatchPayment[]>();
  for (const each of payments) {
    const key = keyOfClient(each.payment.client, each.note.key);
    if (!batches.has(key)) batches.set(key, []);
    batches.get(key)!.push(each);
  }
  const moved = new Set<string>();
  for (const [key, batch] of batches) for (const id of await movedIn(manager, key, batch)) moved.add(id);
  return moved;
}

async function movedIn(manager: EntityManager, batchKey: string, batch: BatchPayment[]): Promise<string[]> {
  const length = Math.max(...batch.map(({ note }) => note.positions));
  const keyHashes = Array.from({ length }, (_, position) => hashKey(keyAtPosition(batchKey, position)));
  const { accepted } = await readKeys(manager, keyHashes);
  const stored = await selectPaymentsById(manager, [...accepted]);

  const counts = new Map<string, number>();
  function storedCopiesOf(payment: AcceptedPayment): number {
    const text = canonicalText(payment);
    if (!counts.has(text)) {
      // A redacted row has no names to compare, but its id still tells whether it is this payment.
      const copies = stored
        .filter((row) => row.amount === payment.amount && row.payment_ref_no === payment.payment_ref_no)
        .map(({ id }) => splitId(id))
        .filter(({ keyHash, fingerprint }) => fingerprint === fingerprintOf(keyHash, text, payment.client));
      counts.set(text, copies.length);
    }
    return counts.get(text)!;
  }
  return batch
    .filter(({ id, payment, note }) => !accepted.has(id) && storedCopiesOf(payment) >= note.copies)
    .map(({ id }) => id);
}
