import { readFileSync } from 'node:fs';

/** The first code block of a Markdown file that holds `text`. */
export function example(file: string, text: string): string {
  const blocks = [...readFileSync(file, 'utf8').matchAll(/^```\w*\n(.*?)^```/gms)].map(([, code]) => code);
  const block = blocks.find((code) => code.includes(text));
  if (!block) throw new Error(`${file} has no example with ${text}`);
  return block;
}
