import { PATH_PREFIX } from '../http/public-path.js';
import { asInteger, asOneOf } from './parsers.js';
import { Setting } from './setting.decorator.js';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error', 'silent'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

export class HttpSettings {
  @Setting('HOST') readonly host: string = '127.0.0.1';
  @Setting('PORT', asInteger({ min: 0, max: 65_535 })) readonly port: number = 8080;
  @Setting('PUBLIC_PATH', asPathPrefix) readonly publicPath: string = '';
}

export class MonitoringSettings {
  @Setting('METRICS_PORT', asInteger({ max: 65_535 })) readonly port?: number;
  @Setting('LOG_LEVEL', asOneOf(LOG_LEVELS)) readonly logLevel: LogLevel = 'info';
}

function asPathPrefix(text: string): string {
  const path = `/${text}`.replace(/^\/\//, '/');
  if (!PATH_PREFIX.test(path)) throw new Error('must be a path such as /pay');
  return path.replace(/\/$/, '');
}
