import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { TopologyName } from '../../support/redis-topologies.js';
import type { TcpProxy } from '../../support/tcp-proxy.js';
import { until } from '../../support/until.js';
import type { Deployment } from '../deployment/deployment.js';
import type { App } from '../deployment/app.js';
import { REQUEST_KINDS } from '../load/history.js';
import type { Load } from '../load/load.js';
import type { Random } from '../random.js';

export const PARTS = ['gateways', 'processors', 'redis', 'mysql'] as const;
/** A wait may also have to outlast another fault, such as the restart of a slow MySQL. */
export const WAIT_LIMIT_MS = 90_000;
const EACH_KIND_MS = 45_000;

export interface Fault {
  name: string;
  /** Faults that touch different parts may be injected together. */
  touches: readonly (typeof PARTS)[number][];
  /** All, if absent. */
  on?: TopologyName[];
  /** Injects the fault and repairs it. Resolves to what was seen of the fault, and rejects if it did not really fire. */
  inject(context: FaultContext): Promise<string>;
}

export type Figure =
  'commitsBackMs' | 'consumptionBackMs' | 'intakeAfterFailoverMs' | 'intakeWithoutReplicaMs' | 'redeliveries';

/** What a fault acts on, and the waits that faults share. */
export class FaultContext {
  readonly figures: Partial<Record<Figure, number>> = {};
  /** The kinds of request that got only 503s. */
  readonly refusedKinds: string[] = [];

  constructor(
    readonly deployment: Deployment,
    readonly load: Load,
    readonly random: Random,
    readonly limits: { hold: number; lag: number; skew: number },
    private readonly isAlone: boolean,
  ) {}

  /** Lets the fault last a while. */
  hold(atLeastMs = 0) {
    return sleep(atLeastMs + this.random.between(Math.ceil(this.limits.hold / 10), this.limits.hold));
  }

  /**
   * For a fault through which intake goes on: holds it until a request of each kind has been accepted at its first
   * attempt. Beside another fault, a 503 may be the right answer.
   */
  async holdWhileIntakeGoesOn() {
    const { acceptedAtOnce } = this.load.history;
    const since = performance.now();
    const missing = () => REQUEST_KINDS.filter((kind) => !(acceptedAtOnce.get(kind)! > since));
    await Promise.all([this.hold(), this.untilAccepting()]);
    if (!this.isAlone) return;
    await until(() => missing().length === 0, { timeout: EACH_KIND_MS }).catch(() => undefined);
    this.refusedKinds.push(...missing());
  }

  /** The first of several apps is never ended, so that a leak has the whole run to show in it. */
  stoppable(apps: App[]): App[] {
    return apps.length > 1 ? apps.slice(1) : apps;
  }

  async time(figure: Figure, work: () => Promise<unknown>) {
    const start = performance.now();
    await work();
    this.figures[figure] = performance.now() - start;
  }

  untilAccepting() {
    return within(this.load.probe(), 'a batch to be accepted');
  }

  /** Until a new payment has been accepted and stored, and a cursor has brought its event. */
  async untilAnnounced() {
    const { ids = [] } = await this.untilAccepting();
    const { inbox } = this.deployment.logReader;
    await until(() => inbox.has('payment.recorded', ids[0]), { timeout: WAIT_LIMIT_MS, what: 'a new event' });
  }

  /** After Redis's return: until a new batch has been accepted and stored. */
  timeRoundTrip() {
    return this.time('consumptionBackMs', async () => {
      const { ids = [] } = await this.untilAccepting();
      const where = `id IN (${ids.map((id) => `x'${id.slice('pay_'.length)}'`).join()})`;
      const isStored = async () => (await this.deployment.database.count('payments', where)) === ids.length;
      await until(isStored, { timeout: WAIT_LIMIT_MS, interval: 50, what: 'a new batch to be stored' });
    });
  }

  /** After MySQL's return: until the first new row, as a backlog has built up meanwhile. */
  timeNextRow() {
    const last = async () =>
      (await this.deployment.database.query('SELECT MAX(payment_id) AS id FROM payments'))[0].id;
    return this.time('consumptionBackMs', async () => {
      const before = await last();
      await until(async () => (await last()) !== before, {
        timeout: WAIT_LIMIT_MS,
        interval: 50,
        what: 'a new row',
      });
    });
  }
}

/** Runs `act` the moment that matching bytes pass through one of the links. */
export function onTraffic(
  links: TcpProxy[],
  pattern: RegExp,
  act: (link: TcpProxy) => void = () => undefined,
) {
  const seen = links.map(
    (link) => new Promise<void>((resolve) => link.after(pattern, () => resolve(act(link)))),
  );
  return within(Promise.any(seen), `traffic like ${pattern}`);
}

export async function freeze(target: { pid: number; freeze(): void }) {
  target.freeze();
  await until(() => /^State:\s*T/m.test(readFileSync(`/proc/${target.pid}/status`, 'utf8')), { interval: 1 });
}

export function within<T>(work: Promise<T>, what: string): Promise<T> {
  const tooLate = sleep(WAIT_LIMIT_MS, undefined, { ref: false }).then(() => {
    throw new Error(`Waited ${WAIT_LIMIT_MS} ms in vain for ${what}`);
  });
  return Promise.race([work, tooLate]);
}
