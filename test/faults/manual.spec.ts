import { readFileSync } from 'node:fs';
import { RULES } from './checker/findings.js';
import { FAULTS } from './schedule.js';

const manual = readFileSync('docs/guarantees.md', 'utf8');

it('the guarantees list the rules that the checker has', () => {
  expect(manual.match(/(?<=^- ).*/gm)).toEqual(Object.values(RULES));
});

it('the guarantees say what each fault does, and name no other', () => {
  const lastColumns = manual.split('## ')[1].match(/[^|]*(?=\|$)/gm)!;
  const patterns = lastColumns.join().match(/[a-z]+(-[a-z*]+)+/g)!;
  const named = (pattern: string) =>
    FAULTS.filter(({ name }) => new RegExp(`^${pattern.replace('*', '.*')}$`).test(name));
  expect(patterns.filter((pattern) => named(pattern).length === 0)).toEqual([]);
  expect(new Set(patterns.flatMap(named))).toEqual(new Set(FAULTS));
});
