import { randomUUID } from 'node:crypto';
import { providerProblem } from '#payments';
import { startTestServers } from '../test-servers.js';
import { withFaults } from './faulty-provider.js';
import type { ProviderTest, ScenarioResult } from './provider-test.js';
import { ScenarioRun, waitUntil } from './scenario-run.js';
import { CRASH_FAULTS, type Fault, type OperationKind, type Scenario, TIMEOUT_FAULTS } from './scenario.js';
import { TestDeployment } from './test-deployment.js';

export type { ProviderTest, ScenarioResult };

export class ProviderTestError extends Error {
  constructor(readonly results: ScenarioResult[]) {
    const failed = results.filter(({ problem }) => problem);
    const lines = failed.map(({ operation, fault, problem }) => `A ${operation} with ${fault}: ${problem}`);
    super([`${failed.length} of ${results.length} scenarios went wrong.`, ...lines].join('\n'));
  }
}

/**
 * Puts each operation that an adapter has through timeouts, lost answers and crashes, on a real gateway and processor.
 * It rejects with a `ProviderTestError` if money moved twice or in a check, or if Paybelt's status is not the truth.
 */
export async function testProvider(test: ProviderTest): Promise<ScenarioResult[]> {
  const { provider, webhooks, timeoutMs = 2000 } = test;
  const problem = providerProblem(provider);
  if (problem) throw new Error(`The provider ${problem}`);
  if (provider.refund && !test.timesRefunded)
    throw new Error('The provider has refund(), so the test needs timesRefunded');
  if ('checkout' in test.payment && !test.actAsPayer)
    throw new Error('The payment is a checkout, so the test needs actAsPayer');

  const { timeouts, crashes, byWebhook } = scenariosOf(test);
  const scenarios = [...timeouts, ...crashes, ...byWebhook];
  let announceCrash!: () => void;
  const crashed = new Promise<void>((resolve) => (announceCrash = resolve));

  const ownServers = test.servers ? undefined : await startTestServers();
  const deployment = new TestDeployment(withFaults(test, scenarios, crashed), {
    ...(test.servers ?? ownServers!.settings),
    PROVIDER_TIMEOUT_MS: timeoutMs,
    STATUS_CHECK_DELAY_MS: 100,
    [`WEBHOOK_SOURCE_${provider.name.toUpperCase()}`]: webhooks?.source,
  });
  try {
    await deployment.start();
    const run = new ScenarioRun(test, deployment);
    const play = (scenario: Scenario): Promise<void> => run.begin(scenario).then(() => run.settle(scenario));
    await Promise.all(scenarios.map((scenario) => run.prepare(scenario)));
    await Promise.all(timeouts.map(play));

    await Promise.all(crashes.map((scenario) => run.begin(scenario)));
    await waitUntil(() => crashes.every(({ stage }) => stage === 'injected' || stage === 'over'));
    deployment.crashProcessor();
    announceCrash();
    await deployment.startProcessor();
    await Promise.all(crashes.map((scenario) => run.settle(scenario)));

    // Webhooks come last, so that every other scenario has to end without one.
    if (byWebhook.length > 0)
      await webhooks!.sendTo(`${await deployment.listen()}/webhooks/${provider.name}`);
    await Promise.all(byWebhook.map(play));

    const results = await Promise.all(scenarios.map((scenario) => run.judge(scenario)));
    if (results.some((result) => result.problem)) throw new ProviderTestError(results);
    return results;
  } finally {
    announceCrash();
    await deployment.stop();
    await ownServers?.stop();
  }
}

function scenariosOf(test: ProviderTest): Record<'timeouts' | 'crashes' | 'byWebhook', Scenario[]> {
  const { provider } = test;
  const hasPayer = test.actAsPayer !== undefined;
  const operations = (['charge', 'complete', 'capture', 'cancel', 'refund'] as const).filter(
    // Only an adapter that can capture has authorized payments to cancel.
    (operation) =>
      provider[operation] &&
      (operation !== 'cancel' || provider.capture) &&
      (operation !== 'complete' || hasPayer),
  );
  const each = (kinds: readonly OperationKind[], faults: readonly Fault[]): Scenario[] =>
    kinds.flatMap((operation) =>
      faults.map((fault) => ({
        operation,
        fault,
        reference: randomUUID(),
        checks: 0,
        actions: { begun: 0, ended: 0 },
      })),
    );
  return {
    timeouts: [
      ...each(operations, TIMEOUT_FAULTS),
      ...each(hasPayer ? ['charge'] : [], ['a payer who returns', 'a payer who never returns']),
      ...each(hasPayer && provider.cancel ? ['cancel'] : [], ['a payer who pays afterwards']),
    ],
    crashes: each(operations, CRASH_FAULTS),
    byWebhook: each(test.webhooks && provider.capture ? ['capture'] : [], ['only a webhook to end it']),
  };
}
