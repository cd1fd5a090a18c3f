#!/usr/bin/env node
import { CommanderError } from 'commander';
import { buildProgram } from './program.js';
import { CommandError, EXIT } from './terminal/output.js';

function fail(message: string | undefined, exitCode: number): void {
  if (process.argv.includes('--json')) console.log(JSON.stringify({ error: message }));
  process.exitCode = exitCode;
}

try {
  await buildProgram().parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    // Commander has printed it already. It ends --help and --version this way too.
    if (error.exitCode !== 0) fail(error.message, EXIT.usage);
  } else {
    const { message, code } = error as NodeJS.ErrnoException;
    console.error(`paybelt: ${message || code}`);
    fail(message || code, error instanceof CommandError ? error.exitCode : EXIT.problem);
  }
}
