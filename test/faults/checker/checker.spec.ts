import type { Books } from '../../support/provider-books.js';
import { History, type Outcome } from '../load/history.js';
import { samplePayment, sampleWebhook, scriptOf } from '../load/samples.js';
import { ChangeChecker } from './changes.js';
import { check, type Evidence, type PaymentRow } from './checker.js';
import { Findings, type Rule, RULES } from './findings.js';
import { Inbox, takeEvent } from './inbox.js';

const [CHARGED, PLAIN, UNKNOWN, REFUSED] = [0, 7, 8, 9];
const REFUND = { amount: 40, id: 'ref_0' };
const EMPTY: Books = { charges: [], refunds: [], isOpen: false };

function paymentRow(number: number): PaymentRow {
  const { metadata, ...fields } = samplePayment(number, number === CHARGED);
  return {
    ...fields,
    metadata: metadata && JSON.stringify(metadata),
    id: `pay_${number}`,
    status: number === CHARGED ? 'succeeded' : 'recorded',
    payment_date: '2027-01-01 12:00:00',
    amount_captured: number === CHARGED ? '1.0000' : null,
    amount_refunded: number === CHARGED ? '0.4000' : '0.0000',
  };
}

function webhookRow(number: number) {
  const { id, type, body } = sampleWebhook(number);
  return { delivery_id: id, event_type: type, body };
}

/** Eight acknowledged payments, one unknown and one refused; an acknowledged webhook and a refused one; a capture and a refund. */
function soundRun(): Evidence & { payments: PaymentRow[]; books: Record<string, Books> } {
  const history = new History();
  const payments = Array.from({ length: UNKNOWN }, (_, number) => paymentRow(number));
  const send = (kind: 'payments' | 'webhooks', outcome: Outcome, count = 1, charged = 0) =>
    Object.assign(history.begin(kind, count, charged), {
      outcome,
      sentAt: Date.parse('2027-01-01T12:00:00.900Z'),
    });
  const batch = send('payments', 'acknowledged', payments.length, 1);
  Object.assign(batch, { ids: payments.map(({ id }) => id), acknowledgedAt: batch.sentAt + 5 });
  send('payments', 'unknown');
  send('payments', 'refused');
  send('webhooks', 'acknowledged');
  send('webhooks', 'refused');
  history.acknowledgeChange(history.beginChange('capture', 'pay_0', '1.00'), 'pay_0');
  history.acknowledgeChange(history.beginChange('refund', 'pay_0', '0.40'), 'ref_0');
  const done = { payment: 'pay_0', status: 'succeeded' };

  const [all, successes, ofWebhooks] = [
    new Inbox('all'),
    new Inbox('some', ['payment.succeeded']),
    new Inbox('hooks'),
  ];
  for (const { id, status } of payments) all.add(`payment.${status}`, id);
  all.add('payment.pending', 'pay_0');
  all.add('refund.pending', 'ref_0');
  all.add('refund.succeeded', 'ref_0');
  successes.add('payment.succeeded', 'pay_0');
  ofWebhooks.add(sampleWebhook(0).type, '0');
  const books = {
    own: { ...EMPTY, charges: [100], refunds: [REFUND] },
    other: { ...EMPTY },
    ofPlain: { ...EMPTY },
  };
  return {
    history,
    payments,
    webhooks: [webhookRow(0)],
    changes: [
      { ...done, id: 'cap_0', kind: 'capture', amount: '1.0000', reason: null },
      { ...done, id: 'ref_0', kind: 'refund', amount: '0.4000', reason: 'change-1' },
    ],
    books,
    booksOf: (id) => ({
      [payments[CHARGED].provider!]: id === 'pay_0' ? books.own : books.ofPlain,
      other: id === 'pay_0' ? books.other : EMPTY,
    }),
    subscribers: { ofPayments: [all, successes], ofWebhooks },
    faults: [{ name: 'rolling-restart', figures: { redeliveries: 0 } }],
    ...{ logChanges: [], suspectPeriods: [], wrongTotals: [], deadLetters: [], undrained: [], crashes: [] },
  };
}

type Defect = (run: ReturnType<typeof soundRun>) => unknown;

const storeUnknown: Defect = (run) => {
  run.payments.push(paymentRow(UNKNOWN));
  run.subscribers.ofPayments[0].add('payment.recorded', `pay_${UNKNOWN}`);
};

const DEFECTS: [Rule, string, Defect][] = [
  ['lost', 'a payment without its row', (run) => run.payments.pop()],
  ['lost', 'a webhook without its row', (run) => run.webhooks.pop()],
  [
    'doubled',
    'a second row under another id',
    (run) => run.payments.push({ ...paymentRow(PLAIN), id: 'pay_x' }),
  ],
  ['doubled', 'two rows of an unknown outcome', (run) => [storeUnknown(run), storeUnknown(run)]],
  ['doubled', 'a webhook stored twice', (run) => run.webhooks.push(webhookRow(0))],
  ...[
    'id',
    'first_name',
    'last_name',
    'payment_mode',
    'amount',
    'currency',
    'metadata',
    'provider',
    'payment_method',
  ].map((field): [Rule, string, Defect] => [
    'altered',
    `another ${field}`,
    (run) => (run.payments[PLAIN][field] += '0'),
  ]),
  [
    'altered',
    'a date before the request',
    (run) => (run.payments[PLAIN].payment_date = '2027-01-01 11:59:59'),
  ],
  ['altered', 'a date after the answer', (run) => (run.payments[PLAIN].payment_date = '2027-01-01 12:00:01')],
  ['altered', 'a trimmed body', ({ webhooks: [row] }) => (row.body = row.body.subarray(0, -1))],
  ['invented', 'a row of a refused payment', (run) => run.payments.push(paymentRow(REFUSED))],
  ['invented', 'a row of a refused webhook', (run) => run.webhooks.push(webhookRow(1))],
  ['invented', 'a row that nobody sent', (run) => run.payments.push(paymentRow(99))],
  [
    'answers',
    'two ids for one key',
    ({ history }) => history.acknowledgePayments(history.payments[0], ['pay_x']),
  ],
  ['charges', 'two charges', (run) => run.books.own.charges.push(0)],
  ['charges', 'a success without a charge', (run) => run.books.own.charges.pop()],
  ['charges', 'a charge called a failure', (run) => (run.payments[CHARGED].status = 'failed')],
  ['charges', 'a charge without a provider', (run) => (run.books.ofPlain.charges = [100])],
  ['charges', 'a charge at the other provider too', (run) => (run.books.other.charges = [100])],
  [
    'charges',
    'a failure that no decline explains',
    (run) => [(run.payments[CHARGED].status = 'failed'), run.books.own.charges.pop()],
  ],
  ['captures', 'money that is still reserved', (run) => (run.books.own.isOpen = true)],
  [
    'events',
    'an authorization of a payment that had none',
    (run) => run.subscribers.ofPayments[0].add('payment.authorized', 'pay_0'),
  ],
  [
    'events',
    'a refund that was never announced as pending',
    (run) => run.subscribers.ofPayments[0].take('refund.pending', 'ref_0'),
  ],
  [
    'doubled',
    'two rows of one capture',
    (run) => run.changes.push({ ...run.changes[0], status: 'rejected' }),
  ],
  [
    'invented',
    'an expiry of a payment that has none',
    (run) => run.changes.push({ ...run.changes[0], kind: 'cancel', reason: 'expired', status: 'failed' }),
  ],
  [
    'drained',
    'an open cancel of a payment that is not canceled',
    (run) => run.changes.push({ ...run.changes[0], kind: 'cancel', status: 'pending' }),
  ],
  ['rejections', 'a rejected refund whose amount is left', (run) => (run.changes[1].status = 'rejected')],
  ['rejections', 'a failed refund', (run) => (run.changes[1].status = 'failed')],
  [
    'events',
    'a missing first event',
    (run) => run.subscribers.ofPayments[0].take('payment.pending', 'pay_0'),
  ],
  [
    'events',
    'one subscriber left out',
    (run) => run.subscribers.ofPayments[1].take('payment.succeeded', 'pay_0'),
  ],
  ['events', 'a webhook not published', (run) => run.subscribers.ofWebhooks.take(sampleWebhook(0).type, '0')],
  [
    'events',
    'an event without a row',
    (run) => run.subscribers.ofPayments[0].add('payment.recorded', 'pay_8'),
  ],
  ['lost', 'a refund without its row', (run) => run.changes.pop()],
  ['lost', 'a capture without its row', (run) => run.changes.shift()],
  ['doubled', 'two rows of one refund', (run) => run.changes.push({ ...run.changes[1], status: 'rejected' })],
  ['altered', 'another amount of a refund', (run) => (run.changes[1].amount = '0.4100')],
  ['invented', 'a refund that nobody asked for', (run) => run.history.changes.pop()],
  ['invented', 'a refused refund that was made', (run) => (run.history.changes[1].outcome = 'refused')],
  [
    'answers',
    'two ids for one refund',
    ({ history }) => history.acknowledgeChange(history.changes[1], 'ref_x'),
  ],
  ['drained', 'a refund without an outcome', (run) => (run.changes[1].status = 'needs_review')],
  [
    'events',
    'a refund without its event',
    (run) => run.subscribers.ofPayments[0].take('refund.succeeded', 'ref_0'),
  ],
  ['captures', 'another amount at the provider', (run) => (run.books.own.charges = [101])],
  ['captures', 'a cancel that nobody made', (run) => (run.payments[PLAIN].status = 'canceled')],
  ['refunds', 'a refund made twice', (run) => run.books.own.refunds.push(REFUND)],
  ['refunds', 'a refund that the provider lacks', (run) => run.books.own.refunds.pop()],
  ['refunds', 'a wrong refunded amount', (run) => (run.payments[CHARGED].amount_refunded = '0.8000')],
  ['refunds', 'more refunded than captured', (run) => (run.payments[CHARGED].amount_captured = '0.3000')],
  ['goesOn', 'refunds that got only 503s', (run) => (run.faults[0].refusedKinds = ['refund'])],
  ['cursor', 'an event that changed', (run) => run.logChanges.push('evt_0 was missed')],
  ['erasures', 'a payer who is back', (run) => run.history.erasures.set(`pay_${PLAIN}`, 'promised')],
  ['suspect', 'a suspect period', (run) => run.suspectPeriods.push('sp_0')],
  ['totals', 'a wrong total', (run) => run.wrongTotals.push('1 too many')],
  ['deadLetters', 'a dead letter', (run) => run.deadLetters.push('1 in payments')],
  ['drained', 'a backlog at the deadline', (run) => run.undrained.push('payments')],
  ['redelivered', 'a repeat in a rolling restart', (run) => (run.faults[0].figures.redeliveries = 1)],
  ['crashed', 'a crash', (run) => run.crashes.push('processor 1')],
  ['fired', 'a fault that missed', (run) => (run.faults[0].failure = 'no traffic')],
  ['fired', 'a run without faults', (run) => run.faults.pop()],
];

describe('the checker', () => {
  it('passes a sound run, whether or not an unknown outcome has a row', async () => {
    expect((await check(soundRun())).broken).toEqual({});
    const run = soundRun();
    storeUnknown(run);
    expect((await check(run)).broken).toEqual({});
  });

  it.each(DEFECTS)('reports %s for %s', async (rule, _, breakIt) => {
    const run = soundRun();
    breakIt(run);
    expect((await check(run)).broken).toHaveProperty(rule);
  });

  it('takes an event that may have been skipped only from all subscribers or from none', () => {
    const inboxes = [new Inbox('first'), new Inbox('second')];
    const take = () => takeEvent(inboxes, 'payment.authorized', 'pay_0', { optional: true });
    expect(take()).toEqual([]);
    inboxes[0].add('payment.authorized', 'pay_0');
    expect(take()).toEqual(['second lacks payment.authorized of pay_0']);
  });

  it.each([
    [2, ['rejected', 'succeeded'], false],
    [1, ['rejected', 'succeeded'], true],
    [2, ['succeeded', 'succeeded'], true],
  ])('takes a cancel of %i attempts with the rows %j as doubled: %s', (attempts, statuses, isDoubled) => {
    const [run, findings] = [soundRun(), new Findings()];
    const cancel = Object.assign(run.history.beginChange('cancel', 'pay_0'), { attempts });
    for (const status of statuses)
      run.changes.push({ ...run.changes[0], kind: 'cancel', reason: cancel.key, status });
    new ChangeChecker(run, findings).check(paymentRow(CHARGED), undefined);
    expect('doubled' in findings.broken).toBe(isDoubled);
  });

  it('needs no row for a cancel that follows the expiry of its payment, and only for that', () => {
    const lostAmong = (reason: string) => {
      const number = [...Array(1000).keys()].find((each) => scriptOf(each) === 'absent');
      const payment = { ...paymentRow(CHARGED), payment_ref_no: String(number), status: 'canceled' };
      const [run, findings] = [soundRun(), new Findings()];
      run.history.acknowledgeChange(run.history.beginChange('cancel', 'pay_0'), 'pay_0');
      run.changes.push({ ...run.changes[0], kind: 'cancel', reason });
      new ChangeChecker(run, findings).check(payment, EMPTY);
      return findings.broken.lost?.count ?? 0;
    };
    expect([lostAmong('expired'), lostAmong('superseded')]).toEqual([0, 1]);
  });

  it('has no rule that cannot fail', () => {
    expect(new Set(DEFECTS.map(([rule]) => rule))).toEqual(new Set(Object.keys(RULES)));
  });
});
