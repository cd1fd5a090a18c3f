import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { PaymentProvider, ProviderAnswer, ProviderCall } from '#payments';

export type OperationKind = 'charge' | 'capture' | 'cancel' | 'refund';

export const TIMEOUT_FAULTS = ['no fault', 'a lost request', 'a lost answer', 'a late request'] as const;
export const CRASH_FAULTS = ['a crash before the request', 'a crash after the request'] as const;
export type Fault = (typeof TIMEOUT_FAULTS)[number] | (typeof CRASH_FAULTS)[number];

const LONGEST_LATENESS_MS = 10_000;

/** One payment, and the fault that the first call of one of its operations meets. */
export interface Scenario {
  operation: OperationKind;
  fault: Fault;
  /** The payment's reference, by which its calls are recognised before its id is known. */
  reference: string;
  paymentId?: string;
  /** `injected` once a crash may come, and `over` once the first call can have no more effect. */
  stage?: 'started' | 'injected' | 'over';
  wasResent?: boolean;
  /** The checks that were answered after the fault. */
  checks: number;
}

/** Wraps an adapter, and injects each scenario's fault into the first call of its operation. */
export function withFaults(
  provider: PaymentProvider,
  scenarios: Scenario[],
  crashed: Promise<void>,
): PaymentProvider {
  const scenarioOf = (reference: string): Scenario | undefined =>
    scenarios.find((each) => each.reference === reference);

  function send<Call extends ProviderCall>(
    operation: OperationKind,
    reference: string,
    call: Call,
    request: (call: Call) => Promise<ProviderAnswer>,
  ): Promise<ProviderAnswer> {
    const scenario = scenarioOf(reference);
    if (scenario?.operation !== operation) return request(call);
    if (scenario.stage) return request(call).finally(() => (scenario.wasResent = true));
    scenario.stage = 'started';
    return inject(scenario, call, request, crashed).finally(() => (scenario.stage = 'over'));
  }

  function check(reference: string, answer: Promise<ProviderAnswer>): Promise<ProviderAnswer> {
    const scenario = scenarioOf(reference);
    return answer.finally(() => scenario?.stage && scenario.checks++);
  }

  const { name, keyLifetimeMs, reviewAfterMs } = provider;
  return {
    name,
    keyLifetimeMs,
    reviewAfterMs,
    decimals: provider.decimals?.bind(provider),
    validate: provider.validate?.bind(provider),
    charge: (charge, call) => send('charge', charge.reference, call, (own) => provider.charge(charge, own)),
    check: (charge, call) => check(charge.reference, provider.check(charge, call)),
    capture:
      provider.capture &&
      ((capture, call) =>
        send('capture', capture.charge.reference, call, (own) => provider.capture!(capture, own))),
    cancel:
      provider.cancel &&
      ((cancel, call) =>
        send('cancel', cancel.charge.reference, call, (own) => provider.cancel!(cancel, own))),
    refund:
      provider.refund &&
      ((refund, call) =>
        send('refund', refund.charge.reference, call, (own) => provider.refund!(refund, own))),
    checkRefund:
      provider.checkRefund &&
      ((refund, call) => check(refund.charge.reference, provider.checkRefund!(refund, call))),
  };
}

async function inject<Call extends ProviderCall>(
  scenario: Scenario,
  call: Call,
  request: (call: Call) => Promise<ProviderAnswer>,
  crashed: Promise<void>,
): Promise<ProviderAnswer> {
  const { fault } = scenario;
  if (fault === 'no fault') return request(call);
  if (fault === 'a lost answer' || fault === 'a crash after the request') await request(call);
  scenario.stage = 'injected';
  if (CRASH_FAULTS.some((crash) => crash === fault)) await crashed;
  else if (!call.signal.aborted) await once(call.signal, 'abort');

  if (fault === 'a late request') {
    // The request arrives after a check has found nothing, and after whatever was sent because of that.
    const isTime = (): boolean => scenario.wasResent || scenario.checks > 1;
    for (let waits = 0; !isTime() && waits < LONGEST_LATENESS_MS / 50; waits++) await sleep(50);
    await request({ ...call, signal: new AbortController().signal });
  }
  throw new Error(`The provider test kit injected ${fault}`);
}
