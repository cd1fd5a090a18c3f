#!/usr/bin/env node
import { buildProgram } from './program.js';
import { CommandError, EXIT } from './terminal/output.js';

try {
  await buildProgram().parseAsync();
} catch (error) {
  const { message, code } = error as NodeJS.ErrnoException;
  console.error(`paybelt: ${message || code}`);
  if (process.argv.includes('--json')) console.log(JSON.stringify({ error: message || code }));
  process.exitCode = error instanceof CommandError ? error.exitCode : EXIT.problem;
}
