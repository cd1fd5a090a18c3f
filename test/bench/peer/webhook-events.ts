export const endpointQueueName = (place: number) => `endpoint-${place}`;

/** The receiver finds an event's number in the payment's reference. */
export function samplePayment(number: number) {
  return {
    first_name: 'Mary-Ann',
    last_name: 'SMITH',
    payment_mode: 'CHEQUE',
    payment_ref_no: `${number}`,
    amount: 985.65,
  };
}

const EMPTY_FIELDS = Object.fromEntries(
  `status_reason currency metadata provider payment_method provider_id return_url next_action dispute updated_at
   redacted_at`
    .split(/\s+/)
    .map((name) => [name, null]),
);

/** A job with the same fields as Paybelt's event. */
export function eventJob(digits: string, payment: object) {
  const timestamp = new Date().toISOString();
  const amounts = { amount_captured: '985.6500', amount_refunded: '0.0000' };
  const state = {
    id: `pay_${digits}`,
    status: 'recorded',
    payment_date: timestamp,
    client: 'default',
    capture: 'automatic',
  };
  const data = { ...state, ...payment, ...amounts, ...EMPTY_FIELDS };
  return {
    name: 'send',
    data: { type: 'payment.recorded', timestamp, sequence: 0, data },
    opts: { jobId: `evt_${digits}_0` },
  };
}
