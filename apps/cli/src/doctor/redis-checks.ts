import {
  INTAKE_SHARE_OF_MEMORY,
  queueConnection,
  QueueInspector,
  type ServerReport,
  type Settings,
} from '#platform';
import { QUEUE_LAYOUT } from '#topology';
import { type Finding, findingsOf } from './finding.js';

const WARN_AT = 0.75;

/** The transport is the judge of durability, so this and the apps' refusal to start cannot disagree. */
export async function checkRedis(settings: Settings): Promise<Finding[]> {
  const connection = queueConnection(settings, QUEUE_LAYOUT);
  const inspector = new QueueInspector(connection);
  const unchecked = /[?&]durability=none\b/i.test(connection.url);
  return (await inspector.servers().finally(() => inspector.close())).flatMap((server) =>
    judge(server, unchecked),
  );
}

function judge(server: ServerReport, unchecked: boolean): Finding[] {
  const { address, version, problems, usedMemory, maxMemory } = server;
  const share = maxMemory > 0 ? usedMemory / maxMemory : 0;
  const used = `${Math.round(share * 100)}% of maxmemory is used`;
  const failures = [
    ...problems,
    share >= INTAKE_SHARE_OF_MEMORY && `raise maxmemory or drain the queues (${used}, so intake is refused)`,
  ];
  const warnings = [
    unchecked && 'take durability=none out of REDIS_URL (with it, an accepted payment can be lost)',
    maxMemory === 0 && 'set maxmemory (without it, a backlog grows until the kernel ends Redis)',
    share >= WARN_AT && share < INTAKE_SHARE_OF_MEMORY && `raise maxmemory or drain the queues (${used})`,
  ];
  return findingsOf(`Redis ${address}`, { failures, warnings }, `${version} is durable; ${used}`);
}
