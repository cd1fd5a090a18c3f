import type { Books } from '../../support/provider-books.js';
import type { History, Operation } from '../load/history.js';
import { samplePayment, sampleWebhook } from '../load/samples.js';
import { ChangeChecker, type ChangeRow, scriptOfRow } from './changes.js';
import { Findings } from './findings.js';
import { type Inbox, takeEvent } from './inbox.js';

const PERSONAL_FIELDS = ['first_name', 'last_name', 'metadata', 'payment_method'];
const DECLINED_METHODS = ['pm_card_chargeDeclined', 'pm_timeout_after_decline'];

export type PaymentRow = Record<string, string | null> & { id: string; status: string; payment_date: string };

export interface WebhookRow {
  delivery_id: string;
  event_type: string;
  body: Buffer;
}

export interface InjectedFault {
  name: string;
  /** Why it does not count. */
  failure?: string;
  figures: { redeliveries?: number };
  refusedKinds?: string[];
}

/** What is known after a run. */
export interface Evidence {
  history: History;
  payments: AsyncIterable<PaymentRow> | PaymentRow[];
  changes: ChangeRow[];
  webhooks: WebhookRow[];
  /** Where the totals table differs from the rows. */
  wrongTotals: string[];
  /** What each provider holds for a payment, whichever one the payment names. */
  booksOf(paymentId: string): Record<string, Books>;
  subscribers: { ofPayments: Inbox[]; ofWebhooks: Inbox };
  /** Where the event log differs from what its reader was told. */
  logChanges: string[];
  suspectPeriods: string[];
  deadLetters: string[];
  /** What was still waiting at the deadline. */
  undrained: string[];
  crashes: string[];
  faults: InjectedFault[];
}

export async function check(evidence: Evidence): Promise<Findings> {
  const findings = new Findings();
  await checkPayments(evidence, findings);
  checkWebhooks(evidence, findings);
  const { history, subscribers, faults } = evidence;
  for (const inbox of [...subscribers.ofPayments, subscribers.ofWebhooks]) {
    for (const event of inbox.rest())
      findings.add('events', `${inbox.name} got ${event}, for which there is no row`);
  }
  for (const answer of history.wrongAnswers) findings.add('answers', answer);
  for (const total of evidence.wrongTotals) findings.add('totals', total);
  for (const change of evidence.logChanges) findings.add('cursor', change);
  for (const period of evidence.suspectPeriods) findings.add('suspect', period);
  for (const letter of evidence.deadLetters) findings.add('deadLetters', letter);
  for (const backlog of evidence.undrained) findings.add('drained', backlog);
  for (const crash of evidence.crashes) findings.add('crashed', crash);
  if (faults.length === 0) findings.add('fired', 'no fault was injected');
  for (const { name, failure, figures, refusedKinds = [] } of faults) {
    for (const kind of refusedKinds) findings.add('goesOn', `each ${kind} got 503 during ${name}`);
    if (failure) findings.add('fired', `${name}: ${failure}`);
    if (figures.redeliveries) findings.add('redelivered', `${figures.redeliveries} payments came twice`);
  }
  return findings;
}

/** Pairs rows with the requests that brought them, by the sample's number. */
class RowMatcher {
  private readonly hasRow: Uint8Array;

  constructor(
    private readonly kind: string,
    private readonly operations: Operation[],
    private readonly findings: Findings,
  ) {
    this.hasRow = new Uint8Array(operations.length);
  }

  /** Undefined for a row that should not be there. */
  count(number: number): Operation | undefined {
    const operation = this.operations[number];
    if (!operation) this.findings.add('invented', `${this.kind} ${number} was never sent`);
    else if (operation.outcome === 'refused') this.findings.add('invented', this.describe(number));
    else if (this.hasRow[number]) this.findings.add('doubled', this.describe(number));
    else {
      this.hasRow[number] = 1;
      return operation;
    }
    return undefined;
  }

  close() {
    this.operations.forEach(({ outcome }, number) => {
      if (outcome === 'acknowledged' && !this.hasRow[number])
        this.findings.add('lost', this.describe(number));
    });
  }

  private describe(number: number): string {
    const { outcome, sentAt } = this.operations[number];
    return `${this.kind} ${number}, sent at ${new Date(sentAt).toISOString().slice(11, -1)} and ${outcome}`;
  }
}

async function checkPayments(evidence: Evidence, findings: Findings) {
  const { history, payments, subscribers } = evidence;
  const changes = new ChangeChecker(evidence, findings);
  const matcher = new RowMatcher('payment', history.payments, findings);
  for await (const row of payments) {
    const number = Number(row.payment_ref_no);
    const operation = matcher.count(number);
    if (!operation) continue;
    const erasure = history.erasures.get(row.id);
    const isErased = erasure !== undefined && PERSONAL_FIELDS.every((field) => row[field] === null);
    if (erasure === 'promised' && !isErased) findings.add('erasures', row.id);
    const wrong = wrongFields(row, operation, number - operation.first).filter(
      (field) => !(isErased && PERSONAL_FIELDS.includes(field)),
    );
    if (wrong.length > 0)
      findings.add(
        'altered',
        `payment ${number} has ${wrong.map((field) => `${field} ${row[field]}`).join(', ')}`,
      );

    const script = scriptOfRow(row);
    const books = evidence.booksOf(row.id);
    for (const [provider, { charges }] of Object.entries(books)) {
      const expected = provider === row.provider && row.status === 'succeeded' ? 1 : 0;
      if (charges.length !== expected)
        findings.add('charges', `${row.id} is ${row.status} after ${charges.length} charges at ${provider}`);
    }
    if (![outcomeOf(script), 'canceled'].includes(row.status))
      findings.add('charges', `${row.id} is ${row.status}, with the script ${script}`);

    changes.check(row, books[row.provider ?? '']);

    for (const [status, optional] of statusesOf(row, operation))
      findings.add('events', ...takeEvent(subscribers.ofPayments, `payment.${status}`, row.id, { optional }));
  }
  matcher.close();
}

/** How a payment ends unless it is canceled. */
function outcomeOf(script: string | undefined): string {
  if (script === undefined) return 'recorded';
  if (script === 'absent') return 'canceled';
  return DECLINED_METHODS.includes(script) ? 'failed' : 'succeeded';
}

/** The statuses that a payment has had, each with whether it may have been skipped. */
function statusesOf({ provider, status }: PaymentRow, { manual }: Operation): Map<string, boolean> {
  const statuses = new Map([[provider ? 'pending' : 'recorded', false]]);
  // An order whose first answer was lost may be approved by the time that Paybelt sees it.
  if (provider === 'paypal') statuses.set('requires_action', true);
  // A cancel can come before the authorization or after it.
  if (manual && status !== 'failed') statuses.set('authorized', status === 'canceled');
  return statuses.set(status, false);
}

function wrongFields(row: PaymentRow, operation: Operation, place: number): string[] {
  const { first, charged, ids, sentAt, acknowledgedAt = Infinity } = operation;
  const { metadata, ...fields } = samplePayment(first + place, place < charged);
  const sent: Record<string, unknown> = {
    ...fields,
    metadata: metadata && JSON.stringify(metadata),
    id: ids?.[place] ?? row.id,
  };
  const wrong = Object.keys(sent).filter((field) => row[field] !== sent[field]);
  // The column has whole seconds.
  const acceptedAt = Date.parse(`${row.payment_date}Z`);
  return acceptedAt > sentAt - 1000 && acceptedAt <= acknowledgedAt ? wrong : [...wrong, 'payment_date'];
}

function checkWebhooks({ history, webhooks, subscribers: { ofWebhooks } }: Evidence, findings: Findings) {
  const matcher = new RowMatcher('webhook', history.webhooks, findings);
  for (const row of webhooks) {
    if (!matcher.count(Number(row.delivery_id))) continue;
    const { id, type, body } = sampleWebhook(Number(row.delivery_id));
    if (row.event_type !== type || !body.equals(row.body)) findings.add('altered', `webhook ${id}`);
    if (!ofWebhooks.take(type, id)) findings.add('events', `${ofWebhooks.name} lacks webhook ${id}`);
  }
  matcher.close();
}
