import type { StoredStatus } from '#topology';

/** Where a payment may go from each status. A late answer can still settle it; a success is never undone. */
const NEXT: Record<StoredStatus, readonly StoredStatus[]> = {
  recorded: [],
  pending: ['succeeded', 'failed', 'needs_review'],
  needs_review: ['succeeded', 'failed'],
  failed: ['succeeded'],
  succeeded: [],
  authorized: [],
  requires_action: [],
  canceled: [],
  rejected: [],
};

export function canMove(from: StoredStatus, to: StoredStatus): boolean {
  return NEXT[from].includes(to);
}

export function isFinal(status: StoredStatus): boolean {
  return NEXT[status].length === 0;
}

export function firstStatus(provider: string | null): 'recorded' | 'pending' {
  return provider === null ? 'recorded' : 'pending';
}
