import assert from 'node:assert/strict';
import type { TcpProxy } from '../../support/tcp-proxy.js';
import { LEASE_MS } from '../deployment/deployment.js';
import type { App } from '../deployment/app.js';
import { type Fault, freeze, onTraffic, PARTS, type FaultContext, within } from './fault.js';
import { countRepeats, INSERT } from './repeats.js';

const REQUEST = /POST \/(payments|webhooks)/;
/** Others wait this much longer than the lease before they take a silent holder's messages. */
const GRACE_MS = 1500;
const GIVE_UP_MS = 200;
/** The end of a transaction that stores ten payments or more, and so holds those of a batch, which are counted. */
const BATCH_STORED = /VALUES \(@position,@first_payment_id,\d\d/;

/** Signals an app just as it has work in hand, and replaces it. */
async function endWhileBusy(
  app: App,
  signal: 'SIGKILL' | 'SIGTERM',
  [link, pattern]: [TcpProxy, RegExp],
  alsoDo?: () => void,
) {
  const { exited } = app.process;
  await onTraffic([link], pattern, () => {
    alsoDo?.();
    // One turn later the proxy has passed the bytes on.
    setImmediate(() => void app.end(signal));
  });
  const exit = await within(exited, `${app.name} to end`);
  assert.deepEqual(exit, signal === 'SIGKILL' ? { code: null, signal } : { code: 0, signal: null });
  link.heal();
  await app.start();
  return `${app.name} ended with ${exit.signal ?? 'code 0'}`;
}

function endGateway(name: string, signal: 'SIGKILL' | 'SIGTERM'): Fault {
  return {
    name,
    touches: ['gateways'],
    inject(context) {
      const gateway = context.random.pick(context.stoppable(context.deployment.gateways));
      return endWhileBusy(gateway, signal, [gateway.front!, REQUEST]);
    },
  };
}

function endProcessor(name: string, signal: 'SIGKILL' | 'SIGTERM', { beforeCommit = false } = {}): Fault {
  return {
    name,
    touches: ['processors'],
    inject(context) {
      const processor = context.random.pick(context.stoppable(context.deployment.processors));
      const link = processor.mysqlLink;
      if (beforeCommit) link.delay(20);
      return endWhileBusy(processor, signal, [link, INSERT], () => beforeCommit && link.cut());
    },
  };
}

async function freezeWhileBusy(
  context: FaultContext,
  app: App,
  link: TcpProxy,
  pattern: RegExp,
  atLeastMs = 0,
) {
  await onTraffic([link], pattern, () => setImmediate(() => app.process.freeze()));
  await freeze(app.process);
  await context.hold(atLeastMs);
  app.process.thaw();
  return `${app.name} was stopped with work in hand`;
}

function restartOneByOne(name: string, signal: 'SIGKILL' | 'SIGTERM'): Fault {
  return {
    name,
    touches: PARTS,
    async inject(context) {
      const processors = context.stoppable(context.deployment.processors);
      const { payments, redeliveries, resends, retries } = await countRepeats(context, async () => {
        for (const processor of processors) {
          processor.mysqlLink.delay(20);
          await endWhileBusy(processor, signal, [processor.mysqlLink, BATCH_STORED]);
        }
        await context.hold(signal === 'SIGKILL' ? GRACE_MS : 0);
      });
      if (signal === 'SIGTERM') context.figures.redeliveries = redeliveries;
      else assert(redeliveries > 0, 'no payment came twice');
      return (
        `${processors.length} replaced; of ${payments} payments ${redeliveries} were delivered again, ` +
        `${resends} resent by a client and ${retries} tried again after a rollback`
      );
    },
  };
}

export const APP_FAULTS: Fault[] = [
  endGateway('gateway-kill', 'SIGKILL'),
  endGateway('gateway-term', 'SIGTERM'),
  {
    name: 'gateway-freeze',
    touches: ['gateways'],
    inject(context) {
      const gateway = context.random.pick(context.deployment.gateways);
      return freezeWhileBusy(context, gateway, gateway.front!, REQUEST);
    },
  },
  {
    name: 'gateway-replies-dropped',
    touches: ['gateways'],
    async inject(context) {
      const { name, front } = context.random.pick(context.deployment.gateways);
      await onTraffic([front!], REQUEST, (link) => link.dropReplies());
      await Promise.all([context.hold(), context.load.payOnce(front!.url, GIVE_UP_MS)]);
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
    inject(context) {
      const processor = context.random.pick(context.deployment.processors);
      return freezeWhileBusy(context, processor, processor.mysqlLink, INSERT, LEASE_MS + GRACE_MS);
    },
  },
  restartOneByOne('rolling-restart', 'SIGTERM'),
  // The same with kill -9 must show repeats, or their absence above would prove nothing.
  restartOneByOne('rolling-kill', 'SIGKILL'),
];
