import { Injectable } from '@nestjs/common';
import { Metrics } from '#platform';
import type { ProviderAnswer, ProviderCall } from '../providers/provider.js';
import type { CallEntry } from '../timeline.js';
import { ChargeSchedule } from './charge-schedule.js';

const ANSWERS = new Set<unknown>(['succeeded', 'failed', 'processing', 'never_received']);
const LONGEST_REASON = 200;
const PROVIDER_ID_BYTES = 255;

export interface CallResult {
  entry: CallEntry;
  providerId?: string;
}

/** An error of our own, whose message is safe to show. */
export class CallError extends Error {}

/** Makes one call within the time limit. Whatever goes wrong, the outcome is `unknown` and never `failed`. */
@Injectable()
export class ProviderCalls {
  private readonly durations: ReturnType<Metrics['histogram']>;

  constructor(
    private readonly schedule: ChargeSchedule,
    metrics: Metrics,
  ) {
    this.durations = metrics.histogram(
      'paybelt_provider_call_duration_seconds',
      'Calls to payment providers',
      ['provider', 'call', 'outcome'],
      [0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30],
    );
  }

  async make(
    provider: string,
    call: CallEntry['call'],
    send: (call: ProviderCall) => Promise<ProviderAnswer>,
  ): Promise<CallResult> {
    const startedAt = performance.now();
    const entry: CallEntry = { type: 'provider_call', call, outcome: 'unknown', duration_ms: 0 };
    let providerId: string | undefined;
    try {
      const answer = await withinLimit(this.schedule.timeoutMs, send);
      if (!ANSWERS.has(answer?.status)) throw new CallError('the answer has no valid status');
      if (answer.providerId != null) providerId = checkedProviderId(answer.providerId);
      if (answer.reason != null) entry.reason = String(answer.reason).slice(0, LONGEST_REASON).toWellFormed();
      entry.outcome = answer.status;
    } catch (error) {
      entry.reason = describe(error).slice(0, LONGEST_REASON);
    }
    const elapsed = performance.now() - startedAt;
    entry.duration_ms = Math.round(elapsed);
    this.durations.observe({ provider, call, outcome: entry.outcome }, elapsed / 1000);
    return { entry, providerId };
  }
}

export function checkedProviderId(id: unknown): string {
  if (typeof id === 'string' && id !== '' && Buffer.byteLength(id) <= PROVIDER_ID_BYTES) return id;
  throw new CallError(`a provider's id must be a string of 1 to ${PROVIDER_ID_BYTES} bytes`);
}

async function withinLimit<T>(limitMs: number, send: (call: ProviderCall) => Promise<T>): Promise<T> {
  const limit = new AbortController();
  const call = {
    // A signal is costly, and is made at its first use.
    get signal() {
      return limit.signal;
    },
  };
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise((resolve, reject) => {
      timer = setTimeout(() => {
        const timeout = new CallError('timeout');
        reject(timeout);
        limit.abort(timeout);
      }, limitMs);
      Promise.resolve(send(call)).then(resolve, reject);
    });
  } finally {
    clearTimeout(timer);
  }
}

/** Leaves out the message of a foreign error, which may quote a URL with a secret in it. */
function describe(error: unknown): string {
  if (error instanceof CallError) return error.message;
  const { constructor, statusCode, code, cause } = Object(error) as Record<string, unknown>;
  const causeCode = (cause as { code?: unknown } | undefined)?.code;
  return [(constructor as { name?: string } | undefined)?.name, statusCode, code ?? causeCode]
    .filter(Boolean)
    .join(' ');
}
