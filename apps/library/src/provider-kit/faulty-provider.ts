import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Charge, PaymentProvider, ProviderAnswer, ProviderCall } from '#payments';
import type { ProviderTest } from './provider-test.js';
import { asAction, CRASH_FAULTS, type OperationKind, type Scenario, TIMEOUT_FAULTS } from './scenario.js';

const LONGEST_LATENESS_MS = 10_000;

type Request<Call> = (call: Call) => Promise<ProviderAnswer>;

/** Wraps an adapter, injects each scenario's fault into the first call of its operation, and watches the checks. */
export function withFaults(
  test: ProviderTest,
  scenarios: Scenario[],
  crashed: Promise<void>,
): PaymentProvider {
  const { provider } = test;
  const scenarioOf = ({ reference }: Charge): Scenario =>
    scenarios.find((each) => each.reference === reference)!;

  function send<Call extends ProviderCall>(
    operation: OperationKind,
    charge: Charge,
    call: Call,
    request: Request<Call>,
  ): Promise<ProviderAnswer> {
    const scenario = scenarioOf(charge);
    const act: Request<Call> = (own) => asAction(scenario, async () => noted(scenario, await request(own)));
    if (scenario.operation !== operation) return act(call);
    if (scenario.stage) return act(call).finally(() => (scenario.wasResent = true));
    scenario.stage = 'started';
    return inject(scenario, call, act, crashed).finally(() => (scenario.stage = 'over'));
  }

  async function check(
    charge: Charge,
    count: ProviderTest['timesCharged'],
    request: () => Promise<ProviderAnswer>,
  ): Promise<ProviderAnswer> {
    const scenario = scenarioOf(charge);
    if (scenario.withholdsChecks) throw new Error('The provider test kit withheld this check');
    const { actions, isProcessing } = scenario;
    const [ended, before] = [actions.ended, await count(charge.id)];
    try {
      return noted(scenario, await request());
    } finally {
      const hasMoved = (await count(charge.id)) > before;
      if (hasMoved && !isProcessing && actions.begun === ended) scenario.checkMovedMoney = true;
      if (scenario.stage) scenario.checks++;
    }
  }

  const parseWebhook: PaymentProvider['parseWebhook'] = async (webhook, call) => {
    const news = await provider.parseWebhook!(webhook, call);
    // An adapter may end an operation by asking for a check.
    for (const scenario of scenarios) {
      const isAsked = news?.some(
        ({ kind, paymentId }) => kind === 'check' && paymentId === scenario.paymentId,
      );
      if (isAsked && scenario.stage) scenario.withholdsChecks = false;
    }
    return news;
  };

  const { name, keyLifetimeMs, keyLifetimesMs, reviewAfterMs, checkouts, savesPaymentMethods, optionNames } =
    provider;
  return {
    ...{ name, keyLifetimeMs, keyLifetimesMs, reviewAfterMs, checkouts, savesPaymentMethods, optionNames },
    decimals: provider.decimals?.bind(provider),
    validate: provider.validate?.bind(provider),
    webhookTopics: provider.webhookTopics,
    parseWebhook: provider.parseWebhook && test.webhooks && parseWebhook,
    charge: (charge, call) => send('charge', charge, call, (own) => provider.charge(charge, own)),
    check: (charge, call) =>
      check(
        charge,
        (id) => test.timesCharged(id),
        () => provider.check(charge, call),
      ),
    complete:
      provider.complete &&
      ((completion, call) =>
        send('complete', completion.charge, call, (own) => provider.complete!(completion, own))),
    capture:
      provider.capture &&
      ((capture, call) => send('capture', capture.charge, call, (own) => provider.capture!(capture, own))),
    cancel:
      provider.cancel &&
      ((cancel, call) => send('cancel', cancel.charge, call, (own) => provider.cancel!(cancel, own))),
    refund:
      provider.refund &&
      ((refund, call) => send('refund', refund.charge, call, (own) => provider.refund!(refund, own))),
    checkRefund:
      provider.checkRefund &&
      ((refund, call) =>
        check(
          refund.charge,
          (id) => test.timesRefunded!(id),
          () => provider.checkRefund!(refund, call),
        )),
  };
}

function noted(scenario: Scenario, answer: ProviderAnswer): ProviderAnswer {
  scenario.isProcessing = answer?.status === 'processing';
  return answer;
}

async function inject<Call extends ProviderCall>(
  scenario: Scenario,
  call: Call,
  request: Request<Call>,
  crashed: Promise<void>,
): Promise<ProviderAnswer> {
  const { fault } = scenario;
  if (fault === 'only a webhook to end it') {
    scenario.withholdsChecks = true;
    return { status: 'processing', data: (await request(call)).data };
  }
  const isCrash = CRASH_FAULTS.some((crash) => crash === fault);
  if (fault === 'no fault' || !(isCrash || TIMEOUT_FAULTS.some((timeout) => timeout === fault)))
    return request(call);
  if (fault === 'a lost answer' || fault === 'a crash after the request') await request(call);
  scenario.stage = 'injected';
  if (isCrash) await crashed;
  else if (!call.signal.aborted) await once(call.signal, 'abort');

  if (fault === 'a late request') {
    // The request arrives after a check has found nothing, and after whatever was sent because of that.
    const isTime = (): boolean => scenario.wasResent || scenario.checks > 1;
    for (let waits = 0; !isTime() && waits < LONGEST_LATENESS_MS / 50; waits++) await sleep(50);
    await request({ ...call, signal: new AbortController().signal });
  }
  throw new Error(`The provider test kit injected ${fault}`);
}
