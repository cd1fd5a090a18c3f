import type { StoredStatus } from '#topology';

/**
 * Where a payment may go from each status. Word that money has moved is always believed, and only an operator's
 * correction of an operator's mistake undoes a success.
 */
const NEXT: Record<StoredStatus, readonly StoredStatus[]> = {
  recorded: ['canceled'],
  pending: ['requires_action', 'authorized', 'succeeded', 'failed', 'canceled', 'needs_review'],
  requires_action: ['pending', 'authorized', 'succeeded', 'failed', 'canceled', 'needs_review'],
  authorized: ['succeeded', 'failed', 'canceled', 'needs_review'],
  needs_review: ['authorized', 'succeeded', 'failed', 'canceled'],
  failed: ['succeeded'],
  canceled: ['succeeded'],
  succeeded: [],
  rejected: [],
};

/** In these statuses Paybelt keeps asking the provider about the charge. */
export const OPEN_STATUSES: readonly StoredStatus[] = ['pending', 'requires_action', 'authorized'];

export function canMove(from: StoredStatus, to: StoredStatus): boolean {
  return NEXT[from].includes(to);
}

/** Whether it is still to be seen if the money moves. */
export function isUndecided(status: StoredStatus): boolean {
  return status === 'needs_review' || OPEN_STATUSES.includes(status);
}

export function firstStatus(provider: string | null): 'recorded' | 'pending' {
  return provider === null ? 'recorded' : 'pending';
}
