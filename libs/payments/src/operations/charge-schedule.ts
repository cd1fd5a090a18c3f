import { Injectable } from '@nestjs/common';
import { Settings } from '#platform';
import { providerTimeout } from '../providers/providers.js';

const LONGEST_DELAY_MS = 15 * 60_000;
/** The rest allows for clocks that differ. */
const TRUSTED_SHARE_OF_KEY_LIFETIME = 0.9;

/** When a payment is checked, charged again or given up on, counted from its first charge. */
@Injectable()
export class ChargeSchedule {
  readonly timeoutMs: number;
  private readonly firstDelayMs: number;
  private readonly reviewAfterMs: number;

  constructor(settings: Settings) {
    this.timeoutMs = providerTimeout(settings);
    this.firstDelayMs = settings.integer('STATUS_CHECK_DELAY_MS', { default: 5000 });
    this.reviewAfterMs = settings.integer('REVIEW_AFTER_MS', { default: 24 * 60 * 60_000 });
  }

  /** Doubles each time, but the last check falls on the deadline. */
  nextDelay(startedAt: Date, checksSoFar: number): number {
    const backedOff = Math.min(this.firstDelayMs * 2 ** checksSoFar, LONGEST_DELAY_MS);
    return Math.max(this.firstDelayMs, Math.min(backedOff, this.reviewAfterMs - age(startedAt)));
  }

  isOverdue(startedAt: Date): boolean {
    return age(startedAt) >= this.reviewAfterMs;
  }

  /** Whether a charge sent now is sure to arrive while the provider still knows the first one's key. */
  isKeyAlive(startedAt: Date, keyLifetimeMs: number): boolean {
    return Math.max(age(startedAt), 0) + this.timeoutMs < keyLifetimeMs * TRUSTED_SHARE_OF_KEY_LIFETIME;
  }
}

function age(time: Date): number {
  return Date.now() - time.getTime();
}
