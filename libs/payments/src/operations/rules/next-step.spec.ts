import { nextStep, type Progress, type Step, type Timing } from './next-step.js';

const [SECOND, MINUTE, HOUR, DAY] = [1000, 60_000, 3_600_000, 86_400_000];

const TIMING: Timing = {
  timeoutMs: 10 * SECOND,
  firstDelayMs: 5 * SECOND,
  keyLifetimeMs: 10 * HOUR,
  reviewAfterMs: DAY,
  reviewProcessingAfterMs: 30 * DAY,
};

type Outcome = NonNullable<Progress['last']>['outcome'];
const checked = (outcome: Outcome) =>
  ({ last: { action: 'check', outcome, wasLimited: outcome === 'rate_limited' } }) as const;
const answered = (outcome: Outcome) => ({ last: { action: 'send', outcome } }) as const;

const UNSENT: Progress = {
  createdAt: 0,
  startedAt: null,
  acknowledgedAt: null,
  doubt: null,
  isFirstDelivery: true,
  resendPolicy: 'under_key',
};
const SENT: Progress = { ...UNSENT, startedAt: 0, isFirstDelivery: false };
const SWEPT: Progress = { ...UNSENT, doubt: 'restored' };
const RESENT: Progress = { ...UNSENT, doubt: 'resent' };

const CHECK: Step = { action: 'check' };
const OVERDUE: Step = { action: 'review', cause: 'overdue' };
const MAYBE_SENT: Step = { action: 'review', cause: 'maybe_sent' };
const send = (startedAt: number): Step => ({ action: 'send', startedAt });
const wait = (delayMs: number): Step => ({ action: 'wait', delayMs });

// prettier-ignore
it.each<[string, Progress, number, Step]>([
  ['a new operation', UNSENT, SECOND, send(SECOND)],
  ['a backlog within the key lifetime', UNSENT, 8 * HOUR, send(8 * HOUR)],
  ['a backlog past it', UNSENT, 9 * HOUR, CHECK],
  ['that backlog, never received', { ...UNSENT, ...checked('never_received') }, 3 * DAY, send(3 * DAY)],
  ['that backlog, with no answer', { ...UNSENT, ...checked('unknown') }, 9 * HOUR, wait(15 * MINUTE)],

  ['a restored row', SWEPT, SECOND, CHECK],
  ['a restored row whose key lives', { ...SWEPT, ...checked('never_received') }, HOUR, send(0)],
  ['the same with no answer', { ...SWEPT, ...checked('unknown') }, HOUR, send(0)],
  ['a restored row in progress', { ...SWEPT, ...checked('processing') }, HOUR, wait(15 * MINUTE)],
  ['a restored row whose key has expired', { ...SWEPT, ...checked('never_received') }, 9 * HOUR, MAYBE_SENT],
  ['the same with no answer', { ...SWEPT, ...checked('unknown') }, 9 * HOUR, wait(15 * MINUTE)],
  ['a resend', RESENT, SECOND, CHECK],
  ['a resend with no answer', { ...RESENT, ...checked('unknown') }, SECOND, wait(6 * SECOND)],
  ['a resend that never arrived', { ...RESENT, ...checked('never_received') }, SECOND, send(SECOND)],

  ['a marked operation', SENT, SECOND, CHECK],
  ['a lost answer', { ...SENT, ...answered('unknown') }, 0, wait(5 * SECOND)],
  ['a second check', { ...SENT, ...checked('unknown') }, 5 * SECOND, wait(10 * SECOND)],
  ['a later check', { ...SENT, ...checked('unknown') }, HOUR, wait(15 * MINUTE)],
  ['the check before the deadline', { ...SENT, ...checked('unknown') }, DAY - MINUTE, wait(MINUTE)],
  ['the deadline', { ...SENT, ...checked('unknown') }, DAY, OVERDUE],
  ['a lost request', { ...SENT, ...checked('never_received') }, 9 * HOUR - 11 * SECOND, send(0)],
  ['one that might arrive too late', { ...SENT, ...checked('never_received') }, 9 * HOUR - 10 * SECOND, wait(15 * MINUTE)],
  ['a request lost twice', { ...SENT, ...answered('never_received') }, 0, wait(5 * SECOND)],
  ['one that is being canceled', { ...SENT, resendPolicy: 'never', ...checked('never_received') }, 0, wait(5 * SECOND)],
  ['a clock that went back', { ...SENT, ...checked('unknown') }, -DAY, wait(5 * SECOND)],

  ['a bank debit', { ...SENT, ...checked('processing') }, 5 * DAY, wait(12 * HOUR)],
  ['one failed check of it', { ...SENT, acknowledgedAt: 5 * DAY, ...checked('unknown') }, 5.5 * DAY, wait(15 * MINUTE)],
  ['a day of failed checks', { ...SENT, acknowledgedAt: 5 * DAY, ...checked('unknown') }, 6 * DAY, OVERDUE],
  ['a debit that never ends', { ...SENT, acknowledgedAt: 29 * DAY, ...checked('processing') }, 30 * DAY, OVERDUE],
  ['a payer who left', { ...SENT, acknowledgedAt: DAY, ...checked('requires_action') }, DAY, OVERDUE],
  ['an authorization', { ...SENT, resendPolicy: 'watch', ...checked('unknown') }, 6 * DAY, wait(12 * HOUR)],

  ['a rate limit', { ...SENT, ...checked('rate_limited') }, 2 * DAY, wait(SECOND)],
  ['a wrong key', { ...SENT, ...checked('unavailable') }, 40 * DAY, wait(15 * MINUTE)],
  ['a cancellation', { ...SENT, resendPolicy: 'freely' }, 20 * HOUR, send(0)],
  ['one that is never confirmed', { ...SENT, resendPolicy: 'freely', ...answered('unknown') }, DAY, OVERDUE],
])('%s', (_, progress, now, step) => {
  expect(nextStep(progress, TIMING, now)).toEqual(step);
});

// prettier-ignore
it.each<[string, Progress, number, Step]>([
  ['a new operation', UNSENT, MINUTE, send(MINUTE)],
  ['one that has waited', UNSENT, HOUR, CHECK],
  ['one that was delivered before', { ...UNSENT, isFirstDelivery: false }, SECOND, CHECK],
  ['a lost request', { ...SENT, ...checked('never_received') }, 0, wait(5 * SECOND)],
  ['one that the sweep prompted', { ...SWEPT, ...checked('never_received') }, SECOND, send(SECOND)],
  ['a restored row', { ...SWEPT, ...checked('never_received') }, HOUR, MAYBE_SENT],
])('at a provider without keys, %s', (_, progress, now, step) => {
  expect(nextStep(progress, { ...TIMING, keyLifetimeMs: 0 }, now)).toEqual(step);
});
