import type { LoggerService } from '@nestjs/common';
import { loadSettings, type Settings } from '../settings.js';
import { LOG_LEVELS, type LogLevel, MonitoringSettings } from '../settings/platform-settings.js';
import { readSettings } from '../settings/read-settings.js';
import { describeError, framesOf, isError } from './describe-error.js';

// Nest's account of its own start. A failed start is reported once, by runUntilSignal.
const START_UP_CONTEXTS = new Set([
  'DataSourceNameRegistry',
  'ExceptionHandler',
  'InstanceLoader',
  'NestApplication',
  'NestFactory',
  'NestMicroservice',
  'RouterExplorer',
  'RoutesResolver',
]);
const PRIVATE_FIELD = /first_?name|last_?name|secret|password|authorization/i;
const URL_CREDENTIALS = /(?<=:\/\/)[^\s/]+@/g;

/** One JSON object a line. Takes `(message, fields?)` from Nest's `Logger`, which appends the context. */
export class JsonLogger implements LoggerService {
  private readonly threshold: number;

  constructor(
    settings: Settings = loadSettings(),
    private readonly output: (line: string) => unknown = (line) => process.stdout.write(line),
  ) {
    this.threshold = LOG_LEVELS.indexOf(readSettings(MonitoringSettings, settings).logLevel);
  }

  debug(message: unknown, ...rest: unknown[]): void {
    this.write('debug', message, rest);
  }

  log(message: unknown, ...rest: unknown[]): void {
    this.write('info', message, rest);
  }

  warn(message: unknown, ...rest: unknown[]): void {
    this.write('warn', message, rest);
  }

  error(message: unknown, ...rest: unknown[]): void {
    this.write('error', message, rest);
  }

  fatal(message: unknown, ...rest: unknown[]): void {
    this.write('error', message, rest);
  }

  private write(level: LogLevel, message: unknown, rest: unknown[]): void {
    if (LOG_LEVELS.indexOf(level) < this.threshold) return;
    const context = typeof rest.at(-1) === 'string' ? (rest.pop() as string) : undefined;
    if (context && START_UP_CONTEXTS.has(context)) return;
    const line: Record<string, unknown> = { time: new Date().toISOString(), level, context, message };
    if (typeof message !== 'string') {
      // A thrown object that is no Error could be anything, a payload too.
      Object.assign(line, { message: 'Unexpected error', error: isError(message) ? message : undefined });
    }
    for (const part of rest) {
      if (isError(part)) line.error = part;
      else if (typeof part === 'object') Object.assign(line, part);
      else if (typeof part === 'string') Object.assign(line, fromStack(part, String(line.message)));
    }
    this.output(`${JSON.stringify(line, withoutPrivateData)}\n`);
  }
}

/** Libraries log `(error.message, error.stack)`, and then the message is as unsafe as any error's. */
function fromStack(stack: string, message: string): object {
  return { message: stack.includes(message) ? 'Unexpected error' : message, at: framesOf(stack, message) };
}

// Reads `this[key]`, since `value` has already been through any toJSON of an error.
function withoutPrivateData(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const original = this[key];
  if (PRIVATE_FIELD.test(key)) return '[hidden]';
  if (isError(original)) return describeError(original);
  if (typeof value === 'bigint') return String(value);
  return typeof value === 'string' ? value.replace(URL_CREDENTIALS, '') : value;
}
