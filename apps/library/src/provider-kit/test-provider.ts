import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { type PaymentProvider, providerProblem } from '#payments';
import type { PaymentView } from '#payments';
import type { RefundView } from '#topology';
import { startTestServers } from '../test-servers.js';
import {
  CRASH_FAULTS,
  type Fault,
  type OperationKind,
  type Scenario,
  TIMEOUT_FAULTS,
  withFaults,
} from './faulty-provider.js';
import { type ServerUrls, TestDeployment } from './test-deployment.js';

const SETTLE_MS = 30_000;
/** Without idempotency keys a lost request is never sent again, so its operation stays open. */
const CHECKS_OF_AN_OPEN_OPERATION = 3;

export interface ProviderTest {
  /** The adapter, connected to a sandbox or to a fake of its provider. */
  provider: PaymentProvider;
  /** A payment that the provider accepts. Half of its amount is refunded. */
  payment: { amount: string; currency: string; payment_method: string };
  /** How often the provider's own books show that this payment's money was taken. */
  timesCharged(paymentId: string): number | Promise<number>;
  /** How many refunds they show for it. Needed if the adapter has `refund`. */
  timesRefunded?(paymentId: string): number | Promise<number>;
  /** The time limit of a call. The default is 2000. */
  timeoutMs?: number;
  /** A Redis and a database that nothing else uses. By default, private ones are started. */
  servers?: ServerUrls;
}

export interface ScenarioResult {
  operation: OperationKind;
  fault: Fault;
  /** The status of the payment, or of the refund. */
  status: string;
  /** How often money moved. */
  times: number;
  problem?: string;
}

export class ProviderTestError extends Error {
  constructor(readonly results: ScenarioResult[]) {
    const failed = results.filter(({ problem }) => problem);
    const lines = failed.map(({ operation, fault, problem }) => `A ${operation} with ${fault}: ${problem}`);
    super([`${failed.length} of ${results.length} scenarios went wrong.`, ...lines].join('\n'));
  }
}

/**
 * Puts each operation that an adapter has through timeouts, lost answers and crashes, on a real gateway and
 * processor. It rejects with a `ProviderTestError` if money moved twice, or if Paybelt's status is not the truth.
 */
export async function testProvider(test: ProviderTest): Promise<ScenarioResult[]> {
  const { provider, timeoutMs = 2000 } = test;
  const problem = providerProblem(provider);
  if (problem) throw new Error(`The provider ${problem}`);
  if (provider.refund && !test.timesRefunded)
    throw new Error('The provider has refund(), so the test needs timesRefunded');

  const operations = (['charge', 'capture', 'cancel', 'refund'] as const).filter(
    // Only an adapter that can capture has authorized payments to cancel.
    (operation) => provider[operation] && (operation !== 'cancel' || provider.capture),
  );
  const [timeouts, crashes] = [TIMEOUT_FAULTS, CRASH_FAULTS].map((faults) =>
    operations.flatMap((operation) =>
      faults.map((fault): Scenario => ({ operation, fault, reference: randomUUID(), checks: 0 })),
    ),
  );
  const scenarios = [...timeouts, ...crashes];
  let announceCrash!: () => void;
  const crashed = new Promise<void>((resolve) => (announceCrash = resolve));

  const ownServers = test.servers ? undefined : await startTestServers();
  const deployment = new TestDeployment(withFaults(provider, scenarios, crashed), {
    ...(test.servers ?? ownServers!.settings),
    PROVIDER_TIMEOUT_MS: timeoutMs,
    STATUS_CHECK_DELAY_MS: 100,
  });
  try {
    await deployment.start();
    const run = new ScenarioRun(test, deployment);
    await Promise.all(scenarios.map((scenario) => run.prepare(scenario)));
    await Promise.all(timeouts.map((scenario) => run.begin(scenario).then(() => run.settle(scenario))));

    await Promise.all(crashes.map((scenario) => run.begin(scenario)));
    await waitUntil(() => crashes.every(({ stage }) => stage === 'injected' || stage === 'over'));
    deployment.crashProcessor();
    announceCrash();
    await deployment.startProcessor();
    await Promise.all(crashes.map((scenario) => run.settle(scenario)));

    const results = await Promise.all(scenarios.map((scenario) => run.judge(scenario)));
    if (results.some((result) => result.problem)) throw new ProviderTestError(results);
    return results;
  } finally {
    announceCrash();
    await deployment.stop();
    await ownServers?.stop();
  }
}

class ScenarioRun {
  constructor(
    private readonly test: ProviderTest,
    private readonly deployment: TestDeployment,
  ) {}

  /** Makes, with no fault, the payment that a capture, a cancellation or a refund needs. */
  async prepare(scenario: Scenario): Promise<void> {
    if (scenario.operation === 'charge') return;
    await this.pay(scenario);
    const wanted = scenario.operation === 'refund' ? 'succeeded' : 'authorized';
    await waitUntil(async () => !['queued', 'pending'].includes((await this.paymentOf(scenario)).status));
    const { status, status_reason } = await this.paymentOf(scenario);
    if (status !== wanted)
      throw new Error(`With no fault, the payment is ${status} (${status_reason}) and not ${wanted}`);
  }

  async begin(scenario: Scenario): Promise<void> {
    const { operation, paymentId } = scenario;
    if (operation === 'charge') return this.pay(scenario);
    // A refund of the whole amount could not be repeated at any provider, so a repeat would go unnoticed.
    const body = {
      capture: {},
      cancel: { reason: 'test' },
      refund: { amount: halfOf(this.test.payment.amount) },
    }[operation];
    await this.deployment.request(
      'POST',
      `/payments/${paymentId}/${operation === 'refund' ? 'refunds' : operation}`,
      body,
    );
  }

  async settle(scenario: Scenario): Promise<void> {
    await waitUntil(() => scenario.stage === 'over');
    const checks = scenario.checks + CHECKS_OF_AN_OPEN_OPERATION;
    await waitUntil(
      async () =>
        !isOpen(await this.statusOf(scenario)) ||
        (this.test.provider.keyLifetimeMs === 0 && scenario.checks >= checks),
    );
  }

  async judge(scenario: Scenario): Promise<ScenarioResult> {
    const { operation, fault, paymentId = '' } = scenario;
    const status = await this.statusOf(scenario);
    const times = await (operation === 'refund'
      ? this.test.timesRefunded!(paymentId)
      : this.test.timesCharged(paymentId));
    const [wantedStatus, wantedTimes] = operation === 'cancel' ? ['canceled', 0] : ['succeeded', 1];
    const mayStayUnsent =
      this.test.provider.keyLifetimeMs === 0 && fault !== 'no fault' && operation !== 'cancel';
    const isRight =
      (status === wantedStatus && times === wantedTimes) || (mayStayUnsent && times === 0 && isOpen(status));
    const moved = `money moved ${times === 1 ? 'once' : `${times} times`}`;
    return {
      operation,
      fault,
      status,
      times,
      ...(!isRight && { problem: `its status is ${status}, and ${moved}` }),
    };
  }

  private async pay(scenario: Scenario): Promise<void> {
    const { id } = await this.deployment.request<{ id: string }>('POST', '/payments', {
      first_name: 'Test',
      last_name: 'Payer',
      payment_mode: 'CARD',
      payment_ref_no: scenario.reference,
      provider: this.test.provider.name,
      ...this.test.payment,
      ...(['capture', 'cancel'].includes(scenario.operation) && { capture: 'manual' }),
    });
    scenario.paymentId = id;
  }

  private paymentOf({ paymentId }: Scenario): Promise<PaymentView> {
    return this.deployment.request('GET', `/payments/${paymentId}`);
  }

  private async statusOf(scenario: Scenario): Promise<string> {
    if (scenario.operation !== 'refund') return (await this.paymentOf(scenario)).status;
    const { data } = await this.deployment.request<{ data: RefundView[] }>(
      'GET',
      `/payments/${scenario.paymentId}/refunds`,
    );
    return data[0]?.status ?? 'queued';
  }
}

function isOpen(status: string): boolean {
  return ['queued', 'pending', 'authorized', 'needs_review'].includes(status);
}

/** Rounded down to as many decimals as the amount has. */
function halfOf(amount: string): string {
  const [whole, fraction = ''] = amount.split('.');
  const digits = (BigInt(whole + fraction) / 2n).toString().padStart(fraction.length + 1, '0');
  return fraction ? `${digits.slice(0, -fraction.length)}.${digits.slice(-fraction.length)}` : digits;
}

/** Gives up silently, because the judgment afterwards says what did not happen. */
async function waitUntil(isDone: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = Date.now() + SETTLE_MS;
  while (Date.now() < deadline && !(await isDone())) await sleep(100);
}
