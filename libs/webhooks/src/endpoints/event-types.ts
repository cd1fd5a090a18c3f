import { topicMatcher } from '#queue';
import { EVENT_TYPES } from '#topology';

export const TEST_EVENT_TYPE = 'endpoint.test';

export function cleanPattern(pattern: string): string {
  return pattern.trim().toLowerCase();
}

/** The event types that an endpoint's patterns select. A lone star is how most services spell "all". */
export function typesMatching(patterns: string[]): string[] {
  const matches = topicMatcher(patterns.map((pattern) => (pattern === '*' ? '#' : pattern)));
  return EVENT_TYPES.filter((type) => matches(type));
}

/** A misspelt type would leave its endpoint silent, so each pattern must match some event. */
export function eventTypesProblem(value: unknown): string | undefined {
  if (!Array.isArray(value) || value.length > 50) {
    return 'must be a list of up to 50 types, such as ["payment.*"]';
  }
  const unknown = value.findIndex((text) => typeof text !== 'string' || !isKnownPattern(cleanPattern(text)));
  if (unknown < 0) return undefined;
  const shown = JSON.stringify(value[unknown]).slice(0, 100);
  return `has ${shown}, which matches no event. Use *, payment.*, refund.* or any of ${EVENT_TYPES.join(', ')}`;
}

function isKnownPattern(pattern: string): boolean {
  if (!/^([\w-]+|\*|#)(\.([\w-]+|\*|#)){0,4}$/.test(pattern)) return false;
  return pattern === TEST_EVENT_TYPE || typesMatching([pattern]).length > 0;
}
