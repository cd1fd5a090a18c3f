import { readFileSync, statSync } from 'node:fs';
import { parse } from 'dotenv';

const QUOTED_VALUE = /^([^#\n=]+=[ \t]*)(["'`])(?:\\\2|[^])*?\2/gm;
const ASSIGNMENT = /^\s*(?:export\s+)?([\w.-]+)\s*(?:=|:\s)/;

/** Empty if there is no such file; a folder of that name is a Python environment. Names become upper case. */
export function readEnvFile(file: string): Record<string, string> {
  if (!statSync(file, { throwIfNoEntry: false })?.isFile()) return {};
  const text = readFileSync(file, 'utf8');
  const lines = text.replace(QUOTED_VALUE, (whole, name: string) => `${name} ${whole.replace(/[^\n]/g, '')}`);
  for (const [index, line] of lines.split('\n').entries()) {
    const fault = faultOf(line);
    if (fault) throw new Error(`${file}, line ${index + 1}: ${fault}`);
  }
  return Object.fromEntries(Object.entries(parse(text)).map(([name, value]) => [name.toUpperCase(), value]));
}

/** dotenv skips a line that it cannot read, and cuts a value at any "#". A key must not be lost that way. */
function faultOf(line: string): string | undefined {
  if (/^\s*(#|$)/.test(line)) return undefined;
  const name = ASSIGNMENT.exec(line)?.[1];
  if (!name) return 'write NAME=value, and save the file as UTF-8';
  // A sender's secret may hold " #", and the part before it must not be taken for the whole.
  const cuttingHash = /^WEBHOOK_(OLD_)?SECRET_/i.test(name) ? /=\s*[^\s#].*#|=#/ : /^[^#]*[^#\s]#/;
  return cuttingHash.test(line) ? `${name} has a "#", so put its value in quotes` : undefined;
}
