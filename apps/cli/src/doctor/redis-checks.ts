import { queueConnection, type Settings } from '#platform';
import { INTAKE_SHARE_OF_MEMORY, RedisQueueClient, type ServerReport } from '#queue';
import { PAYMENTS_QUEUE, QUEUE_LAYOUT, WEBHOOKS_QUEUE } from '#topology';
import { type Finding, findingsOf } from './finding.js';
import { managedHostOf, UNNAMED_HOST_ADVICE } from './managed-hosts.js';

const WARN_AT = 0.75;

/** What each level of durability that the URL can state leaves open. */
const RISKS: Partial<Record<ServerReport['durability'], string>> = {
  everysec: 'a crash of Redis can lose the last two seconds of payments',
  disk: 'a failover can lose accepted payments',
  replicas: 'losing all Redis servers at once loses the payments that wait',
  none: 'an accepted payment can be lost',
};

const NO_REWRITE: Finding = {
  level: 'advice',
  server: 'Redis',
  message:
    'allow BGREWRITEAOF (without it, an erased payer stays in the append-only file until Redis rewrites that by itself)',
};

/** The transport is the judge of durability, so this and the apps' refusal to start cannot disagree. */
export async function checkRedis(settings: Settings): Promise<Finding[]> {
  const connection = queueConnection(settings, QUEUE_LAYOUT);
  const host = managedHostOf(connection.url);
  const memoryShares = { [PAYMENTS_QUEUE]: INTAKE_SHARE_OF_MEMORY, [WEBHOOKS_QUEUE]: INTAKE_SHARE_OF_MEMORY };
  const client = new RedisQueueClient({ ...connection, memoryShares });
  try {
    const servers = await client.inspector.servers();
    const findings = servers.flatMap((server) => judge(server, host?.isDurableByDesign ?? false));
    if (!host && servers.some(({ problems }) => problems.join().includes('CONFIG GET'))) {
      findings.push({ level: 'advice', server: 'Redis', message: UNNAMED_HOST_ADVICE });
    }
    if (findings.some(({ level }) => level === 'failure')) return findings;
    const refusal = await client
      .ping([PAYMENTS_QUEUE, WEBHOOKS_QUEUE])
      .catch((error: Error) => error.message);
    if (!refusal) return (await mayRewriteFile(client)) ? findings : [...findings, NO_REWRITE];
    return [
      { level: 'failure', server: 'Redis', message: `intake would be refused: ${refusal}` },
      ...findings.filter(({ level }) => level !== 'ok'),
    ];
  } finally {
    await client.close();
  }
}

/** Redis checks a command's name and permission when it is queued in a transaction, which is then discarded. */
async function mayRewriteFile(client: RedisQueueClient): Promise<boolean> {
  const key = client.key(PAYMENTS_QUEUE);
  await client.command(key, 'PING');
  const replies = await Promise.allSettled(
    ['MULTI', 'BGREWRITEAOF', 'DISCARD'].map((name) => client.command(key, name)),
  );
  return replies[1].status === 'fulfilled';
}

function judge(server: ServerReport, isDurableByDesign: boolean): Finding[] {
  const { address, version, durability, problems, usedMemory, maxMemory, missingReplicas } = server;
  const share = maxMemory > 0 ? usedMemory / maxMemory : 0;
  const used = `${Math.round(share * 100)}% of maxmemory is used`;
  const risk = isDurableByDesign ? undefined : RISKS[durability];
  const failures = [
    ...problems,
    share >= INTAKE_SHARE_OF_MEMORY && `raise maxmemory or drain the queues (${used}, so intake is refused)`,
  ];
  const warnings = [
    risk !== undefined && `REDIS_URL has durability=${durability} (with it, ${risk})`,
    missingReplicas > 0 &&
      'bring the missing replica back, or remove it with SENTINEL RESET or CLUSTER FORGET ' +
        `(${missingReplicas} missing; until then each payment waits for MySQL)`,
    maxMemory === 0 && 'set maxmemory (without it, a backlog grows until the kernel ends Redis)',
    share >= WARN_AT && share < INTAKE_SHARE_OF_MEMORY && `raise maxmemory or drain the queues (${used})`,
  ];
  return findingsOf(`Redis ${address}`, { failures, warnings }, `${version} takes payments; ${used}`);
}
