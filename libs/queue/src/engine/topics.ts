/** In a pattern of dot-separated words, `*` stands for one word and `#` for any number of them. */
export function topicMatcher(patterns: string[]): (topic: string) => boolean {
  if (patterns.includes('#')) return () => true;
  const split = patterns.map((pattern) => pattern.split('.'));
  return (topic) => {
    const words = topic.split('.');
    return split.some((pattern) => matches(pattern, words));
  };
}

export function checkTopicPatterns(patterns: unknown): void {
  const isPattern = (pattern: unknown): boolean =>
    typeof pattern === 'string' && pattern.split('.').every((word) => /^([*#]|[^*#]+)$/.test(word));
  if (!Array.isArray(patterns) || patterns.length === 0 || !patterns.every(isPattern)) {
    throw new TypeError('topics must be a list of dot-separated words, where * or # stands alone as a word');
  }
}

// Only the last # is ever gone back to, so the time is at most the product of the lengths.
function matches(pattern: string[], words: string[]): boolean {
  let [next, word, afterHash, swallowedTo] = [0, 0, -1, 0];
  while (word < words.length) {
    if (pattern[next] === '#') [afterHash, swallowedTo] = [++next, word];
    else if (pattern[next] === '*' || pattern[next] === words[word]) [next, word] = [next + 1, word + 1];
    else if (afterHash >= 0) [next, word] = [afterHash, ++swallowedTo];
    else return false;
  }
  return pattern.slice(next).every((rest) => rest === '#');
}
