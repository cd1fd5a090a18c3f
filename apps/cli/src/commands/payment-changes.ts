import type { RefundView } from '#topology';
import type { PaymentView } from '#payments';
import { CommandError, EXIT, print } from '../terminal/output.js';
import { printable } from '../terminal/table.js';
import { GatewayClient, type GatewayOptions } from './gateway-client.js';

const WAIT_SECONDS = 30;
const PAYMENT_ID = /^pay_[0-9a-f]{40}$/;

interface ChangeOptions extends GatewayOptions {
  amount?: string;
  reason?: string;
  /** False with --no-wait. */
  wait?: boolean;
}

export async function refund(id: string, options: ChangeOptions & { key: string }): Promise<void> {
  const { amount, reason, key } = options;
  // Node writes a header as Latin-1, and the gateway reads it as UTF-8.
  const headers = { 'idempotency-key': Buffer.from(key).toString('latin1') };
  const result = await send<Partial<RefundView>>(id, 'refunds', { amount, reason }, options, headers);
  const { status, status_reason } = result;
  const money = result.amount ? ` of ${[result.amount, result.currency].filter(Boolean).join(' ')}` : '';
  print(options, result, () => [
    status === 'queued'
      ? `Refund ${result.id} was accepted and has no outcome yet. Run this again, with the same key, to see it.`
      : printable(`Refund ${result.id}${money} is ${status}${status_reason ? `: ${status_reason}` : ''}`),
  ]);
  if (status !== 'succeeded' && status !== 'queued') process.exitCode = EXIT.problem;
}

export async function capture(id: string, options: ChangeOptions): Promise<void> {
  const payment = await send<Partial<PaymentView>>(id, 'capture', { amount: options.amount }, options);
  show(payment, 'capture', options, `: ${payment.amount_captured} ${payment.currency} was captured`);
}

export async function cancel(id: string, options: ChangeOptions): Promise<void> {
  show(
    await send<Partial<PaymentView>>(id, 'cancel', { reason: options.reason }, options),
    'cancellation',
    options,
  );
}

function show(payment: Partial<PaymentView>, change: string, options: ChangeOptions, success = ''): void {
  const { id, status, payment_id } = payment;
  const isDone = payment_id !== undefined;
  print(options, payment, () => [
    isDone
      ? `Payment ${id} is ${status}${status === 'succeeded' ? success : ''}`
      : `The ${change} was accepted and has no outcome yet. Follow it with: paybelt payment ${id}`,
  ]);
  if (isDone && status === 'needs_review') process.exitCode = EXIT.problem;
}

/** Takes only an id, because a reference may match another payment than the one that was meant. */
function send<Result>(
  text: string,
  action: string,
  body: object,
  options: ChangeOptions,
  headers: Record<string, string> = {},
): Promise<Result> {
  const id = text.trim().toLowerCase();
  if (!PAYMENT_ID.test(id)) {
    throw new CommandError(
      'Name the payment by its id, which `paybelt payment <reference>` shows.',
      EXIT.usage,
    );
  }
  return new GatewayClient(options).post<Result>(`/payments/${id}/${action}`, body, {
    headers: { ...headers, ...(options.wait !== false && { prefer: `wait=${WAIT_SECONDS}` }) },
    timeout: (WAIT_SECONDS + 10) * 1000,
  });
}
