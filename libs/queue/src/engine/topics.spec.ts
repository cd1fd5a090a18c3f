import fc from 'fast-check';
import { topicMatcher } from './topics.js';

function byDefinition([head, ...pattern]: string[], words: string[]): boolean {
  if (head === undefined) return words.length === 0;
  if (head === '#')
    return (
      byDefinition(pattern, words) || (words.length > 0 && byDefinition([head, ...pattern], words.slice(1)))
    );
  return words.length > 0 && (head === '*' || head === words[0]) && byDefinition(pattern, words.slice(1));
}

it('matches exactly what the definition of * and # says', () => {
  const some = (...words: string[]) => fc.array(fc.constantFrom(...words), { minLength: 1, maxLength: 6 });
  fc.assert(
    fc.property(some('a', 'b', '*', '#'), some('a', 'b', '#'), (pattern, words) => {
      expect(topicMatcher([pattern.join('.')])(words.join('.'))).toBe(byDefinition(pattern, words));
    }),
    { seed: 1, numRuns: 3000 },
  );
});

it('does not explode on many # words', () => {
  expect(topicMatcher([`${'#.a.'.repeat(50)}b`])('a.'.repeat(2000) + 'c')).toBe(false);
});
