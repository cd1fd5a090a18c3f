import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, Logger } from '@nestjs/common';
import { BackgroundTasks, Metrics, RedisQueueClient } from '#platform';
import { amountProblem, canonicalAmount } from '../../model/money.js';
import { ProviderSettings } from '../../providers/provider-settings.js';
import {
  ANSWER_STATUSES,
  type ProviderAnswer,
  type ProviderCall,
  ProviderError,
} from '../../model/provider.js';
import type { CallEntry } from '../../model/timeline.js';
import type { Outcome } from '../rules/outcomes.js';
import { AdaptivePace } from './adaptive-pace.js';

const LONGEST_REASON = 200;
const LONGEST_MESSAGE = 1000;
const PROVIDER_ID_BYTES = 255;
const DATA_BYTES = 8192;
const REPORT_EVERY_MS = 2000;
/** Single calls fail at any provider, so a problem is reported once every call has failed for this long. */
const FAILING_FOR_MS = 10_000;
/** Longer than the longest delay between two checks, so that a report lasts until the next call renews or ends it. */
const REPORT_LASTS_MS = 20 * 60_000;
const FAILURES: readonly Outcome['status'][] = ['unavailable', 'rate_limited', 'unknown'];

/** While the provider takes no calls, this key of Redis says how the last one ended. */
export function failureKey(provider: string): string {
  return `paybelt:provider-failure:${provider}`;
}

export interface CallResult {
  entry: CallEntry;
  outcome: Outcome;
}

interface Traffic {
  pace: AdaptivePace;
  /** The last of the steps that wait for the pace, which go in the order of their arrival. */
  lastWaiting?: Promise<void>;
  /** When the first of the latest failures in a row came. */
  failingSince?: number;
  /** How the latest call ended, until that has been reported. */
  unreported?: Outcome;
}

/** A signal is costly, so it is made only if the provider uses it. */
class LimitedCall implements ProviderCall {
  readonly #controller = new AbortController();

  get signal(): AbortSignal {
    return this.#controller.signal;
  }

  abort(): ProviderError {
    const timeout = new ProviderError('timeout');
    this.#controller.abort(timeout);
    return timeout;
  }
}

/** Makes calls within the time limit. Whatever goes wrong, the outcome is `unknown` and never `failed`. */
@Injectable()
export class ProviderCalls {
  private readonly logger = new Logger('Providers');
  private readonly durations: ReturnType<Metrics['histogram']>;
  private readonly traffic = new Map<string, Traffic>();

  constructor(
    private readonly settings: ProviderSettings,
    private readonly queue: RedisQueueClient,
    metrics: Metrics,
    tasks: BackgroundTasks,
  ) {
    tasks.add('report providers that take no calls', () => this.report(), { everyMs: REPORT_EVERY_MS });
    this.durations = metrics.histogram(
      'paybelt_provider_call_duration_seconds',
      'Calls to payment providers',
      ['provider', 'call', 'outcome'],
      [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30],
    );
  }

  /** Returns a promise only while the provider's rate limit makes steps wait. */
  waitForPace(provider: string, context: ProviderCall): Promise<void> | undefined {
    const traffic = this.trafficOf(provider);
    if (!traffic.pace.isLimiting) return undefined;
    const ready = Promise.resolve(traffic.lastWaiting).then(async () => {
      for (let delay; (delay = traffic.pace.tryStart(performance.now())) > 0;) {
        await sleep(delay, undefined, { signal: context.signal });
      }
    });
    traffic.lastWaiting = ready.catch(() => undefined);
    return ready;
  }

  /** Tells the pace how a step that waited for it went. */
  recordStep(provider: string, wasLimited: boolean): void {
    this.trafficOf(provider).pace.record(wasLimited, performance.now());
  }

  async make(
    provider: string,
    call: CallEntry['call'],
    send: (call: ProviderCall) => Promise<ProviderAnswer>,
  ): Promise<CallResult> {
    const startedAt = performance.now();
    let outcome: Outcome;
    let details: ProviderError['details'];
    try {
      const answer = await this.withinLimit(send);
      outcome = outcomeOf(answer);
      details = answer;
    } catch (error) {
      const described = error instanceof ProviderError ? error : describe(error);
      outcome = { status: 'unknown', reason: clip(described.reason, LONGEST_REASON) };
      details = described.details;
    }
    const elapsed = performance.now() - startedAt;
    const { status, reason } = outcome;
    this.durations.observe({ provider, call, outcome: status }, elapsed / 1000);
    const traffic = this.trafficOf(provider);
    traffic.unreported = outcome;
    traffic.failingSince = FAILURES.includes(status) ? (traffic.failingSince ?? startedAt) : undefined;
    const entry: CallEntry = {
      type: 'provider_call',
      call,
      outcome: status,
      reason,
      message: clip(details.message, LONGEST_MESSAGE),
      request_id: clip(details.requestId, LONGEST_REASON),
      duration_ms: Math.round(elapsed),
    };
    outcome.wasLimited = status === 'rate_limited' || details.statusCode === 429;
    return { entry, outcome };
  }

  withinLimit<Result>(send: (call: ProviderCall) => Result | Promise<Result>): Promise<Result> {
    const call = new LimitedCall();
    return new Promise<Result>((resolve, reject) => {
      const answer = Promise.resolve(send(call));
      const timer = setTimeout(() => reject(call.abort()), this.settings.timeoutMs);
      answer.then(
        (result) => (clearTimeout(timer), resolve(result)),
        (error: Error) => (clearTimeout(timer), reject(error)),
      );
    });
  }

  private async report(): Promise<void> {
    for (const [provider, traffic] of this.traffic) {
      const { unreported, failingSince } = traffic;
      if (!unreported) continue;
      traffic.unreported = undefined;
      const { status, reason } = unreported;
      const key = this.queue.key(failureKey(provider));
      if (failingSince === undefined) {
        await this.queue.command(key, 'DEL', key);
      } else if (
        status === 'unavailable' ||
        performance.now() - failingSince > FAILING_FOR_MS + this.settings.timeoutMs
      ) {
        const cause = reason ? `${status} (${reason})` : status;
        const earlier = await this.queue.command(key, 'SET', key, cause, 'PX', REPORT_LASTS_MS, 'GET');
        if (earlier === null) {
          this.logger.error('The provider takes no calls, so its payments wait. Check its credentials', {
            provider,
            reason: cause,
          });
        }
      }
    }
  }

  private trafficOf(provider: string): Traffic {
    let traffic = this.traffic.get(provider);
    if (!traffic) this.traffic.set(provider, (traffic = { pace: new AdaptivePace() }));
    return traffic;
  }
}

export function checkedProviderId(id: unknown): string {
  if (typeof id === 'string' && id !== '' && Buffer.byteLength(id) <= PROVIDER_ID_BYTES) return id;
  throw new ProviderError(`a provider's id must be a string of 1 to ${PROVIDER_ID_BYTES} bytes`);
}

export function checkedAmount(amount: unknown): string {
  const problem = amountProblem(amount);
  if (problem) throw new ProviderError(`a provider's amount ${problem}`);
  return canonicalAmount(amount as string);
}

export function clip(text: unknown, length = LONGEST_REASON): string | undefined {
  return text == null ? undefined : String(text).slice(0, length).toWellFormed();
}

function outcomeOf(answer: ProviderAnswer): Outcome {
  if (!ANSWER_STATUSES.includes(answer?.status)) throw new ProviderError('the answer has no valid status');
  const { status, providerId, amountCaptured, nextAction, data, savedPaymentMethod, movedAt } = answer;
  if (data && Buffer.byteLength(JSON.stringify(data)) > DATA_BYTES) {
    throw new ProviderError(`an answer's data must be at most ${DATA_BYTES} bytes of JSON`);
  }
  return {
    status,
    providerId: providerId == null ? undefined : checkedProviderId(providerId),
    amountCaptured: amountCaptured == null ? undefined : checkedAmount(amountCaptured),
    reason: clip(answer.reason),
    nextAction,
    data,
    savedPaymentMethod: savedPaymentMethod == null ? undefined : checkedProviderId(savedPaymentMethod),
    movedAt,
  };
}

/** Leaves out the message of a foreign error, which may quote a URL with a secret in it. */
function describe(error: unknown): Pick<ProviderError, 'reason' | 'details'> {
  const { constructor, statusCode, code, cause } = Object(error) as Record<string, unknown>;
  const causeCode = (cause as { code?: unknown } | undefined)?.code;
  const parts = [(constructor as { name?: string } | undefined)?.name, statusCode, code ?? causeCode];
  return { reason: parts.filter(Boolean).join(' '), details: { statusCode: Number(statusCode) } };
}
