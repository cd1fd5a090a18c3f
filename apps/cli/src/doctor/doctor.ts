import { SettingError, type Settings } from '#platform/settings';
import { EXIT, type OutputOptions, print } from '../terminal/output.js';
import { table } from '../terminal/table.js';
import { settingsBesideUp } from '../up/shared-settings.js';
import type { Finding } from './finding.js';
import { managedHostOf } from './managed-hosts.js';
import { checkMysql } from './mysql-checks.js';
import { checkRedis } from './redis-checks.js';

interface Check {
  server: string;
  setting: string;
  check: (settings: Settings) => Promise<Finding[]>;
}

const CHECKS: Check[] = [
  { server: 'Redis', setting: 'REDIS_URL', check: checkRedis },
  { server: 'MySQL', setting: 'DATABASE_URL', check: checkMysql },
];

export async function doctor(options: OutputOptions): Promise<void> {
  const settings = settingsBesideUp();
  const findings = (
    await Promise.all(
      CHECKS.map(async (each) => [...(await examine(each, settings)), ...adviseOnHost(each, settings)]),
    )
  ).flat();
  const rows = findings.map(({ level, server, message }) => [
    level === 'ok' || level === 'advice' ? level : level.toUpperCase(),
    server,
    message,
  ]);
  print(options, { findings }, () => [table([], rows)]);
  if (findings.some(({ level }) => level === 'failure')) process.exitCode = EXIT.problem;
}

function adviseOnHost({ server, setting }: Check, settings: Settings): Finding[] {
  const host = managedHostOf(settings.text(setting) ?? '');
  return host ? [{ level: 'advice', server, message: `On ${host.name}: ${host.advice}` }] : [];
}

/** A server that cannot be examined is a finding too, and hides none of the other's. */
async function examine({ server, setting, check }: Check, settings: Settings): Promise<Finding[]> {
  try {
    if (!settings.text(setting)) throw new Error('must be set, unless `paybelt up` is running here');
    return await check(settings);
  } catch (error) {
    const { message } =
      error instanceof SettingError ? error : new SettingError(setting, (error as Error).message);
    return [{ level: 'failure', server, message }];
  }
}
