import { sourceName } from '../inbound/sources.js';

const MAX_TOPICS = 50;
const LONGEST_TOPIC = 320;

/** A source's name is spelt as its topics have it, and a type keeps its case. A lone star is how most spell "all". */
export function cleanTopic(pattern: string): string {
  const [source, ...type] = pattern.trim().split('.');
  return source === '*' && type.length === 0 ? '#' : [sourceName(source), ...type].join('.');
}

/** The sources that clean patterns name, or undefined if one of them takes any source. */
export function sourcesOf(patterns: string[]): string[] | undefined {
  const sources = patterns.map((pattern) => pattern.split('.')[0]);
  return sources.some(isWildcard) ? undefined : [...new Set(sources)].sort();
}

export function topicsProblem(value: unknown): string | undefined {
  if (!Array.isArray(value) || value.length > MAX_TOPICS) {
    return `must be a list of up to ${MAX_TOPICS} patterns, such as ["stripe.#"]`;
  }
  const wrong = value.findIndex((text) => typeof text !== 'string' || !isPattern(text.trim()));
  if (wrong < 0) return undefined;
  const shown = JSON.stringify(value[wrong]).slice(0, 100);
  return `has ${shown}, which is not <source>.<event type>. In it, * may stand for one whole word and # for any number`;
}

/** A misspelt source would leave its endpoint silent. */
export function unknownSource(patterns: string[], known: string[]): string | undefined {
  // Other programs can push webhooks of the source `default` even if no setting names it.
  return patterns
    .map((pattern) => pattern.split('.')[0])
    .find((source) => !isWildcard(source) && source !== 'default' && !known.includes(source));
}

function isPattern(text: string): boolean {
  return text.length <= LONGEST_TOPIC && text.split('.').every((word) => /^([*#]|[^*#]+)$/.test(word));
}

function isWildcard(word: string): boolean {
  return word === '*' || word === '#';
}
