import { until } from '../support/until.js';
import { check } from './checker/checker.js';
import { drain, gatherEvidence } from './checker/evidence.js';
import type { Findings } from './checker/findings.js';
import { Deployment, type DeploymentPlan } from './deployment/deployment.js';
import { type Fault, FaultContext, WAIT_LIMIT_MS, within } from './faults/fault.js';
import { MYSQL_FAILOVER } from './faults/mysql-faults.js';
import type { Outcome } from './load/history.js';
import { Load } from './load/load.js';
import { type MemoryTrend, MemoryWatch } from './memory-watch.js';
import { Random } from './random.js';
import { faultsOn, schedule } from './schedule.js';

const FASTEST_RATE = 20_000;
/** Charges, captures, cancels and refunds at both providers, and completions at PayPal. */
const KINDS_AT_PROVIDERS = 9;
/** A run that keeps failing has nothing more to show. */
const MOST_FAILED_FAULTS = 5;

export interface RunPlan extends DeploymentPlan {
  seed: number;
  /** The run goes on until it has had this many seconds, faults and acknowledged payments. */
  duration: number;
  faults: number;
  payments: number;
  /** Seconds after which it ends all the same. */
  limit?: number;
  /** Payments a second, at least. */
  rate: number;
  /** The longest that a fault is held, in milliseconds. */
  hold: number;
  /** The most that MySQL's replica lags at a failover, in milliseconds, and that its clock is off, in seconds. */
  lag: number;
  skew: number;
  /** Seconds within which the queues must be empty after the last fault. */
  drain: number;
  only?: string[];
}

export interface Injection {
  name: string;
  alone: boolean;
  seen?: string;
  failure?: string;
  figures: FaultContext['figures'];
  refusedKinds: string[];
}

export interface RunResult {
  plan: RunPlan;
  seconds: number;
  drainSeconds: number;
  payments: Record<Outcome, number>;
  webhooks: Record<Outcome, number>;
  changes: Record<Outcome, number>;
  erasures: number;
  /** Those that succeeded at a provider. */
  operations: { provider: string; kind: string; count: string }[];
  faults: Injection[];
  memory: MemoryTrend[];
  broken: Findings['broken'];
}

/** Load and faults on a fresh deployment, then the checker. */
export class Run {
  private readonly deployment: Deployment;
  private readonly random: Random;
  private readonly injections: Injection[] = [];
  private load!: Load;
  private startedAt = 0;

  constructor(private readonly plan: RunPlan) {
    this.deployment = new Deployment(plan);
    this.random = new Random(plan.seed);
  }

  async execute(): Promise<RunResult> {
    const { plan, deployment, injections } = this;
    const faults = faultsOn(plan.topology, plan.only);
    await deployment.start({ hasMysqlReplica: faults.includes(MYSQL_FAILOVER) });
    const load = (this.load = new Load(deployment, this.random.fork()));
    // A client that repeats an accepted request could bring back what a failover or a defect has lost.
    load.repeatsRequests = !plan.break && faults.some((fault) => fault !== MYSQL_FAILOVER);
    const { history } = load;
    const watch = new MemoryWatch([deployment.gateways[0], deployment.processors[0]]);
    this.startedAt = Date.now();
    this.pace();
    load.start();
    await this.contextFor(true).untilAnnounced();

    for (const step of schedule(faults, this.random.fork())) {
      await Promise.all(step.map((fault) => this.inject(fault, step.length === 1)));
      if (injections.slice(-step.length).some(({ failure }) => failure)) await deployment.heal();
      if (this.isOver) break;
      this.pace();
    }
    await deployment.heal();
    // The load picks its requests at random, so a short run may not have reached every kind yet.
    const hasEveryKind = async () => (await this.operations()).length === KINDS_AT_PROVIDERS;
    if (!plan.only)
      await until(hasEveryKind, { timeout: WAIT_LIMIT_MS, interval: 200 }).catch(() => undefined);
    await within(load.stop(), 'the last answers').catch((error: Error) =>
      history.wrongAnswers.push(error.message),
    );
    const { seconds } = this;
    const undrained = await drain(deployment, load, plan.drain * 1000);
    await load.close();
    const drainSeconds = this.seconds - seconds;
    const memory = watch.stop();
    const { broken } = await check(
      await gatherEvidence(deployment, { history, faults: injections, undrained }),
    );
    const [payments, webhooks, changes] = [history.payments, history.webhooks, history.changes].map(tally);
    return {
      plan,
      seconds,
      drainSeconds,
      payments,
      webhooks,
      changes,
      erasures: history.erasures.size,
      operations: await this.operations(),
      faults: injections,
      memory,
      broken,
    };
  }

  async close() {
    await this.load?.close();
    await this.deployment.close();
  }

  private operations(): Promise<RunResult['operations']> {
    return this.deployment.database.query(
      `SELECT p.provider, kind, COUNT(*) AS count FROM payment_operations AS o JOIN payments AS p USING (payment_id)
       WHERE p.provider IS NOT NULL AND o.status = 'succeeded' GROUP BY p.provider, kind ORDER BY p.provider, kind`,
    );
  }

  private get seconds(): number {
    return (Date.now() - this.startedAt) / 1000;
  }

  private get isOver(): boolean {
    const { plan, injections, load } = this;
    if (injections.filter(({ failure }) => failure).length >= MOST_FAILED_FAULTS) return true;
    if (this.seconds >= (plan.limit ?? Infinity)) return true;
    return (
      this.seconds >= plan.duration &&
      injections.length >= plan.faults &&
      load.history.acknowledgedPayments >= plan.payments
    );
  }

  /** Spreads the payments that are still wanted over the time that the remaining faults will take. */
  private pace() {
    const { plan, injections, load, seconds } = this;
    // The estimate starts as if ten faults of the expected length had been seen.
    const expectedSeconds = 2 + plan.lag / 3000;
    const secondsForEachFault = (seconds + 10 * expectedSeconds) / (injections.length + 10);
    const secondsLeft = Math.max(
      plan.duration - seconds,
      (plan.faults - injections.length) * secondsForEachFault,
      10,
    );
    // The gateways are out of reach for about a third of the time.
    const wanted = (1.5 * (plan.payments - load.history.acknowledgedPayments)) / secondsLeft;
    load.rate = Math.max(plan.rate, Math.min(wanted, FASTEST_RATE));
  }

  private contextFor(alone: boolean): FaultContext {
    return new FaultContext(this.deployment, this.load, this.random.fork(), this.plan, alone);
  }

  private async inject(fault: Fault, alone: boolean) {
    const context = this.contextFor(alone);
    const injection: Injection = {
      name: fault.name,
      alone,
      figures: context.figures,
      refusedKinds: context.refusedKinds,
    };
    const began = new Date();
    try {
      injection.seen = await fault.inject(context);
    } catch (error) {
      injection.failure = (error as Error).message;
    }
    this.injections.push(injection);
    const columns = [
      began.toISOString().slice(11, -1),
      `${((Date.now() - began.getTime()) / 1000).toFixed(1)} s`.padStart(6),
      `#${this.injections.length}`.padStart(4),
      this.load.history.acknowledgedPayments.toLocaleString('en-US').padStart(9),
      `${alone ? ' ' : '+'}${fault.name}`.padEnd(29),
      injection.seen ?? `FAILED: ${injection.failure}`,
    ];
    console.log(columns.join('  '));
  }
}

function tally(samples: { outcome: Outcome }[]): Record<Outcome, number> {
  const counts = { acknowledged: 0, unknown: 0, refused: 0 };
  for (const { outcome } of samples) counts[outcome]++;
  return counts;
}
