import { until } from '../support/until.js';
import { check } from './checker/checker.js';
import { drain, gatherEvidence } from './checker/evidence.js';
import type { Findings } from './checker/findings.js';
import { Deployment, type DeploymentPlan } from './deployment/deployment.js';
import { type Fault, PATIENCE_MS, Scene, within } from './faults/fault.js';
import type { Operation, Outcome } from './load/history.js';
import { Load } from './load/load.js';
import { type MemoryTrend, MemoryWatch } from './memory-watch.js';
import { Random } from './random.js';
import { faultsOn, schedule } from './schedule.js';

const DRAIN_DEADLINE_MS = 60_000;
const FASTEST_RATE = 20_000;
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
  only?: string[];
}

export interface Strike {
  name: string;
  alone: boolean;
  seen?: string;
  failure?: string;
  figures: Scene['figures'];
}

export interface RunResult {
  plan: RunPlan;
  seconds: number;
  drainSeconds: number;
  payments: Record<Outcome, number>;
  webhooks: Record<Outcome, number>;
  charged: number;
  faults: Strike[];
  memory: MemoryTrend[];
  broken: Findings['broken'];
}

/** Load and faults on a fresh deployment, then the checker. */
export class Run {
  private readonly deployment: Deployment;
  private readonly random: Random;
  private readonly strikes: Strike[] = [];
  private load!: Load;
  private startedAt = 0;

  constructor(private readonly plan: RunPlan) {
    this.deployment = new Deployment(plan);
    this.random = new Random(plan.seed);
  }

  async execute(): Promise<RunResult> {
    const { plan, deployment, strikes } = this;
    await deployment.start();
    const load = (this.load = new Load(deployment, this.random.fork()));
    const { history } = load;
    const watch = new MemoryWatch([deployment.gateways[0], deployment.processors[0]]);
    this.startedAt = Date.now();
    this.pace();
    load.start();
    await until(() => history.acknowledgedPayments > 0, { timeout: PATIENCE_MS, what: 'the first 202' });

    for (const step of schedule(faultsOn(plan.topology, plan.only), this.random.fork())) {
      await Promise.all(step.map((fault) => this.strike(fault, step.length === 1)));
      if (strikes.slice(-step.length).some(({ failure }) => failure)) await deployment.heal();
      if (this.isOver) break;
      this.pace();
    }
    await deployment.heal();
    await within(load.stop(), 'the last answers').catch((error: Error) =>
      history.wrongAnswers.push(error.message),
    );
    await load.close();
    const { seconds } = this;
    const undrained = await drain(deployment, DRAIN_DEADLINE_MS);
    const drainSeconds = this.seconds - seconds;
    const memory = watch.stop();
    const { broken } = await check(await gatherEvidence(deployment, { history, faults: strikes, undrained }));
    const charged = await deployment.database.count('payments', 'provider IS NOT NULL');
    const [payments, webhooks] = [tally(history.payments), tally(history.webhooks)];
    return { plan, seconds, drainSeconds, payments, webhooks, charged, faults: strikes, memory, broken };
  }

  async close() {
    await this.load?.close();
    await this.deployment.close();
  }

  private get seconds(): number {
    return (Date.now() - this.startedAt) / 1000;
  }

  private get isOver(): boolean {
    const { plan, strikes, load } = this;
    if (strikes.filter(({ failure }) => failure).length >= MOST_FAILED_FAULTS) return true;
    if (this.seconds >= (plan.limit ?? Infinity)) return true;
    return (
      this.seconds >= plan.duration &&
      strikes.length >= plan.faults &&
      load.history.acknowledgedPayments >= plan.payments
    );
  }

  /** Spreads the payments that are still wanted over the time that the remaining faults will take. */
  private pace() {
    const { plan, strikes, load, seconds } = this;
    const secondsForEachFault = (seconds + 20) / (strikes.length + 10);
    const secondsLeft = Math.max(
      plan.duration - seconds,
      (plan.faults - strikes.length) * secondsForEachFault,
      10,
    );
    // The gateways are out of reach for about a third of the time.
    const wanted = (1.5 * (plan.payments - load.history.acknowledgedPayments)) / secondsLeft;
    load.rate = Math.max(plan.rate, Math.min(wanted, FASTEST_RATE));
  }

  private async strike(fault: Fault, alone: boolean) {
    const scene = new Scene(this.deployment, this.load, this.random.fork(), this.plan.hold);
    const strike: Strike = { name: fault.name, alone, figures: scene.figures };
    const began = new Date();
    try {
      strike.seen = await fault.strike(scene);
    } catch (error) {
      strike.failure = (error as Error).message;
    }
    this.strikes.push(strike);
    const columns = [
      began.toISOString().slice(11, -1),
      `${((Date.now() - began.getTime()) / 1000).toFixed(1)} s`.padStart(6),
      `#${this.strikes.length}`.padStart(4),
      this.load.history.acknowledgedPayments.toLocaleString('en-US').padStart(9),
      `${alone ? ' ' : '+'}${fault.name}`.padEnd(29),
      strike.seen ?? `FAILED: ${strike.failure}`,
    ];
    console.log(columns.join('  '));
  }
}

function tally(samples: Operation[]): Record<Outcome, number> {
  const counts = { acknowledged: 0, unknown: 0, refused: 0 };
  for (const { outcome } of samples) counts[outcome]++;
  return counts;
}
