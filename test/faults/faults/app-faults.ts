import assert from 'node:assert/strict';
import { PAYMENTS_QUEUE } from '#topology';
import type { TcpProxy } from '../../support/tcp-proxy.js';
import { until } from '../../support/until.js';
import { LEASE_MS } from '../deployment/deployment.js';
import type { Replica } from '../deployment/replica.js';
import { type Fault, freeze, onTraffic, PARTS, PATIENCE_MS, type Scene, within } from './fault.js';

const REQUEST = /POST \/(payments|webhooks)/;
export const INSERT = /INSERT INTO payments \(/;
/** Others wait this much longer than the lease before they take a silent holder's messages. */
const GRACE_MS = 1500;

/** Signals a replica just as it has work in hand, and replaces it. */
async function endAtWork(
  replica: Replica,
  signal: 'SIGKILL' | 'SIGTERM',
  [link, pattern]: [TcpProxy, RegExp],
  alsoDo?: () => void,
) {
  const { exited } = replica.process;
  await onTraffic([link], pattern, () => {
    alsoDo?.();
    // One turn later the proxy has passed the bytes on.
    setImmediate(() => void replica.end(signal));
  });
  const exit = await within(exited, `${replica.name} to end`);
  assert.deepEqual(exit, signal === 'SIGKILL' ? { code: null, signal } : { code: 0, signal: null });
  link.heal();
  await replica.start();
  return `${replica.name} ended with ${exit.signal ?? 'code 0'}`;
}

function endGateway(name: string, signal: 'SIGKILL' | 'SIGTERM'): Fault {
  return {
    name,
    touches: ['gateways'],
    strike(scene) {
      const gateway = scene.random.pick(scene.mortal(scene.deployment.gateways));
      return endAtWork(gateway, signal, [gateway.front!, REQUEST]);
    },
  };
}

function endProcessor(name: string, signal: 'SIGKILL' | 'SIGTERM', { beforeCommit = false } = {}): Fault {
  return {
    name,
    touches: ['processors'],
    strike(scene) {
      const processor = scene.random.pick(scene.mortal(scene.deployment.processors));
      const link = processor.mysqlLink;
      if (beforeCommit) link.delay(20);
      return endAtWork(processor, signal, [link, INSERT], () => beforeCommit && link.cut());
    },
  };
}

async function freezeAtWork(scene: Scene, replica: Replica, link: TcpProxy, pattern: RegExp, atLeastMs = 0) {
  await onTraffic([link], pattern, () => setImmediate(() => replica.process.freeze()));
  await freeze(replica.process);
  await scene.hold(atLeastMs);
  replica.process.thaw();
  return `${replica.name} was stopped with work in hand`;
}

/** Counts, in MySQL's own log, the payments that were sent to it more than once while `work` ran. */
async function countRedeliveries(
  { deployment: { database, queues }, load }: Scene,
  work: () => Promise<void>,
) {
  // What earlier faults have left to redeliver is not this one's doing.
  await within(load.stop(), 'the clients to get their answers');
  try {
    const isIdle = () =>
      queues.inspector.untilIdle(PAYMENTS_QUEUE, { includeDelayed: true }).then(() => true);
    await until(isIdle, { timeout: PATIENCE_MS });
    await database.query('TRUNCATE mysql.general_log');
    await database.query('SET GLOBAL general_log = ON');
  } finally {
    load.start();
  }
  await work();
  await database.query('SET GLOBAL general_log = OFF');
  const statements = await database.query('SELECT argument FROM mysql.general_log');
  const inserts = statements.map(({ argument }) => String(argument)).filter((sql) => INSERT.test(sql));
  const ids = inserts.flatMap((sql) => sql.match(/[0-9a-f]{40}/g) ?? []);
  assert(ids.length > 0, 'MySQL logged no payment');
  return { deliveries: ids.length, redeliveries: ids.length - new Set(ids).size };
}

function restartInTurn(name: string, signal: 'SIGKILL' | 'SIGTERM'): Fault {
  return {
    name,
    touches: PARTS,
    async strike(scene) {
      const processors = scene.mortal(scene.deployment.processors);
      const { deliveries, redeliveries } = await countRedeliveries(scene, async () => {
        for (const processor of processors) {
          processor.mysqlLink.delay(20);
          await endAtWork(processor, signal, [processor.mysqlLink, INSERT]);
        }
        await scene.hold(signal === 'SIGKILL' ? GRACE_MS : 0);
      });
      if (signal === 'SIGTERM') scene.figures.redeliveries = redeliveries;
      else assert(redeliveries > 0, 'no payment came twice');
      return `${processors.length} replaced; ${redeliveries} of ${deliveries} deliveries were repeats`;
    },
  };
}

export const APP_FAULTS: Fault[] = [
  endGateway('gateway-kill', 'SIGKILL'),
  endGateway('gateway-term', 'SIGTERM'),
  {
    name: 'gateway-freeze',
    touches: ['gateways'],
    strike(scene) {
      const gateway = scene.random.pick(scene.deployment.gateways);
      return freezeAtWork(scene, gateway, gateway.front!, REQUEST);
    },
  },
  {
    name: 'gateway-replies-dropped',
    touches: ['gateways'],
    async strike(scene) {
      const { name, front } = scene.random.pick(scene.deployment.gateways);
      await onTraffic([front!], REQUEST, (link) => link.dropReplies());
      await scene.hold();
      front!.heal();
      return `requests reached ${name} and got no answer`;
    },
  },
  endProcessor('processor-kill-before-commit', 'SIGKILL', { beforeCommit: true }),
  endProcessor('processor-kill-after-commit', 'SIGKILL'),
  endProcessor('processor-term', 'SIGTERM'),
  {
    name: 'processor-freeze-past-lease',
    touches: ['processors'],
    strike(scene) {
      const processor = scene.random.pick(scene.deployment.processors);
      return freezeAtWork(scene, processor, processor.mysqlLink, INSERT, LEASE_MS + GRACE_MS);
    },
  },
  restartInTurn('rolling-restart', 'SIGTERM'),
  // The same with kill -9 must show repeats, or their absence above would prove nothing.
  restartInTurn('rolling-kill', 'SIGKILL'),
];
