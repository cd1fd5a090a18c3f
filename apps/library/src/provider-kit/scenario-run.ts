import { setTimeout as sleep } from 'node:timers/promises';
import type { PaymentView } from '#payments';
import type { RefundView } from '#topology';
import type { ProviderTest, ScenarioResult } from './provider-test.js';
import { asAction, type Scenario } from './scenario.js';
import type { TestDeployment } from './test-deployment.js';

/** The delay between two checks grows with an operation's age, so one stall of the machine stretches all that follows. */
const SETTLE_MS = 60_000;
const LOOK_EVERY_MS = 100;
/** Without idempotency keys a lost request is never sent again, so its operation stays open. */
const CHECKS_OF_AN_OPEN_OPERATION = 2;
const RETURN_URL = 'https://shop.example/return';

/** Plays the shop and the payer in each scenario, and judges how it ends. */
export class ScenarioRun {
  private readonly payersDone = new Set<Scenario>();
  private nextList?: Promise<{ data: PaymentView[] }>;

  constructor(
    private readonly test: ProviderTest,
    private readonly deployment: TestDeployment,
  ) {}

  /** Makes, with no fault, the payment that the scenario's operation needs. */
  async prepare(scenario: Scenario): Promise<void> {
    const { operation, fault } = scenario;
    if (operation === 'charge') return;
    await this.pay(scenario);
    const waitsForPayer = operation === 'complete' || fault === 'a payer who pays afterwards';
    const wanted = waitsForPayer ? 'requires_action' : operation === 'refund' ? 'succeeded' : 'authorized';
    await waitUntil(async () => {
      if (!waitsForPayer) await this.letPayerAct(scenario);
      const status = await this.paymentStatusOf(scenario);
      return status === wanted || !['queued', 'pending', 'requires_action'].includes(status);
    });
    const { status, status_reason } = await this.paymentOf(scenario);
    if (status !== wanted)
      throw new Error(`With no fault, the payment is ${status} (${status_reason}) and not ${wanted}`);
  }

  async begin(scenario: Scenario): Promise<void> {
    const { operation, fault } = scenario;
    if (operation === 'charge') return this.pay(scenario);
    if (operation === 'complete') return this.letPayerAct(scenario);
    const before = await this.paymentOf(scenario);
    // A refund of the whole amount could not be repeated at any provider, so a repeat would go unnoticed.
    const body = {
      capture: {},
      cancel: { reason: 'test' },
      refund: { amount: halfOf(this.test.payment.amount) },
    }[operation];
    await this.post(scenario, operation === 'refund' ? 'refunds' : operation, body);
    if (fault !== 'a payer who pays afterwards') return;
    await waitUntil(async () => !isOpen(await this.statusOf(scenario)));
    // The provider may well refuse this payer.
    await asAction(scenario, () => this.test.actAsPayer!(before)).catch(() => undefined);
  }

  async settle(scenario: Scenario): Promise<void> {
    await waitUntil(() => scenario.stage === 'over');
    const checks = scenario.checks + CHECKS_OF_AN_OPEN_OPERATION;
    await waitUntil(async () => {
      if (scenario.operation === 'charge') await this.letPayerAct(scenario);
      const status = await this.statusOf(scenario);
      return (
        !isOpen(status) ||
        (status !== 'requires_action' && this.hasNoKey(scenario) && scenario.checks >= checks)
      );
    });
  }

  async judge(scenario: Scenario): Promise<ScenarioResult> {
    const { operation, fault, paymentId = '' } = scenario;
    const status = await this.statusOf(scenario);
    const times = await (operation === 'refund'
      ? this.test.timesRefunded!(paymentId)
      : this.test.timesCharged(paymentId));
    const [wantedStatus, wantedTimes] = operation === 'cancel' ? ['canceled', 0] : ['succeeded', 1];
    const mayStayUnsent = this.hasNoKey(scenario) && /request|answer/.test(fault);
    const isRight =
      (status === wantedStatus && times === wantedTimes) || (mayStayUnsent && times === 0 && isOpen(status));
    const moved = `money moved ${times === 1 ? 'once' : `${times} times`}`;
    const problem = scenario.checkMovedMoney
      ? 'a check moved money'
      : isRight
        ? undefined
        : `its status is ${status}, and ${moved}`;
    return { operation, fault, status, times, ...(problem && { problem }) };
  }

  private async pay(scenario: Scenario): Promise<void> {
    const { id } = await this.deployment.request<{ id: string }>('POST', '/payments', {
      first_name: 'Test',
      last_name: 'Payer',
      payment_mode: 'CARD',
      payment_ref_no: scenario.reference,
      provider: this.test.provider.name,
      ...(this.test.actAsPayer && { return_url: RETURN_URL }),
      ...this.test.payment,
      ...(['capture', 'cancel'].includes(scenario.operation) &&
        scenario.fault !== 'a payer who pays afterwards' && { capture: 'manual' }),
    });
    scenario.paymentId = id;
  }

  /** Once, when the payment waits for its payer. No check runs beside the payer, so that what a check moves shows. */
  private async letPayerAct(scenario: Scenario): Promise<void> {
    if (!this.test.actAsPayer || this.payersDone.has(scenario)) return;
    if ((await this.paymentStatusOf(scenario)) !== 'requires_action') return;
    const payment = await this.paymentOf(scenario);
    this.payersDone.add(scenario);
    scenario.withholdsChecks = true;
    await asAction(scenario, () => this.test.actAsPayer!(payment));
    scenario.withholdsChecks = false;
    if (scenario.fault === 'a payer who returns') await this.post(scenario, 'refresh', {});
  }

  private hasNoKey({ operation }: Scenario): boolean {
    const { keyLifetimeMs, keyLifetimesMs } = this.test.provider;
    if (operation === 'cancel') return false;
    return ((operation === 'charge' ? undefined : keyLifetimesMs?.[operation]) ?? keyLifetimeMs) === 0;
  }

  private post({ paymentId }: Scenario, action: string, body: object): Promise<unknown> {
    return this.deployment.request('POST', `/payments/${paymentId}/${action}`, body);
  }

  private paymentOf({ paymentId }: Scenario): Promise<PaymentView> {
    return this.deployment.request('GET', `/payments/${paymentId}`);
  }

  /** All scenarios share one read. With one each they would starve the processor, which runs on the same thread. */
  private async paymentStatusOf({ paymentId }: Scenario): Promise<string> {
    const { data } = await (this.nextList ??= sleep(LOOK_EVERY_MS).then(() => {
      this.nextList = undefined;
      return this.deployment.request('GET', '/payments?limit=100');
    }));
    return data.find(({ id }) => id === paymentId)?.status ?? 'queued';
  }

  private async statusOf(scenario: Scenario): Promise<string> {
    if (scenario.operation !== 'refund') return this.paymentStatusOf(scenario);
    const { data } = await this.deployment.request<{ data: RefundView[] }>(
      'GET',
      `/payments/${scenario.paymentId}/refunds`,
    );
    return data[0]?.status ?? 'queued';
  }
}

function isOpen(status: string): boolean {
  return ['queued', 'pending', 'requires_action', 'authorized', 'needs_review'].includes(status);
}

/** Rounded down to as many decimals as the amount has. */
function halfOf(amount: string): string {
  const [whole, fraction = ''] = amount.split('.');
  const digits = (BigInt(whole + fraction) / 2n).toString().padStart(fraction.length + 1, '0');
  return fraction ? `${digits.slice(0, -fraction.length)}.${digits.slice(-fraction.length)}` : digits;
}

/** Gives up silently, because the judgment afterwards says what did not happen. */
export async function waitUntil(isDone: () => boolean | Promise<boolean>): Promise<void> {
  const deadline = performance.now() + SETTLE_MS;
  while (performance.now() < deadline && !(await isDone())) await sleep(LOOK_EVERY_MS);
}
