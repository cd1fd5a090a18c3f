import { topicMatcher } from '#platform';
import { STORED_STATUSES } from '#topology';

export const EVENT_TYPES = STORED_STATUSES.map((status) => `payment.${status}`);

/** The topics of an endpoint's stored `event_types`. A lone star is how most services spell "all". */
export function topicsOf(eventTypes: string): string[] {
  return eventTypes.split(',').map((pattern) => (pattern === '*' ? '#' : pattern));
}

export function cleanPattern(pattern: string): string {
  return pattern.trim().toLowerCase();
}

/** A misspelled payment event would leave its endpoint silent, so it is refused. */
export function isUsablePattern(text: unknown): boolean {
  if (typeof text !== 'string' || text.length > 100) return false;
  const pattern = cleanPattern(text);
  if (!/^([\w-]+|\*|#)(\.([\w-]+|\*|#)){0,4}$/.test(pattern)) return false;
  return !pattern.startsWith('payment') || EVENT_TYPES.some(topicMatcher([pattern]));
}
