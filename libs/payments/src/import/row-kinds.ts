// Tells the rows that are payments from sums, balances, failed attempts and money that goes out.
import { STORED_STATUSES } from '#topology';
import { fold } from '../model/words.js';
import { comparable } from './header-names.js';
import type { ImportOptions } from './import-options.js';
import { ImportProblem, quoted } from './import-problem.js';
import type { RowCells } from './row-cells.js';

const PAID = words(
  'recorded, succeeded, paid, completed, complete, successful, success, settled, captured, cleared, posted, booked, ' +
    'received, partially refunded, bezahlt, abgeschlossen, gebucht',
);
const UNPAID = words(
  `${STORED_STATUSES.join(', ')}, cancelled, declined, denied, unpaid, failure, unsuccessful, incomplete, uncaptured, ` +
    'authorised, void, voided, expired, blocked, abandoned, processing, requires payment method, ' +
    'requires confirmation, requires capture, refunded, reversed, reverted, returned, bounced, removed, ' +
    'ausstehend, storniert, fehlgeschlagen, abgelehnt',
);
const BALANCE =
  /^(?:(?:opening|closing|beginning|starting|ending|previous|final) balance\b|balance(?:$| (?:brought|carried) | [bc]\/?f| forward)|(?:anfangs|end)?saldo$|kontostand\b)/i;
const SUM = /^(?:grand |sub[- ]?)?(?:totals?|sum|summe|gesamt(?:summe)?)(?: *:| \(.*| for .*)?$/i;
const MAY_BE_SUMMARY = /balance|saldo|kontostand|total|sum|gesamt/i;
const OUTGOING_TYPE = /^(?:debit|dr|d|out|outgoing|s|soll|refund|payout|withdrawal)$/;
/** PayPal lists these with a positive amount: the account's own money on the move, or a sale for a second time. */
const NO_SALE_TYPE =
  /^memo$|currency conversion|\bhold\b|(?:payment|reserve) release|authori[sz]ation$|deposit to pp|general (?:credit )?card deposit|shopping cart item|payment refund|\breversal\b|wahrungsumrechnung|bankgutschrift auf paypal|einbehalt|autorisierung|ruckzahlung/;

export const SUMMARY_ROW = new ImportProblem('The row is a sum or a balance');
const NOT_CAPTURED = new ImportProblem('The payment was not captured');

function words(list: string): Set<string> {
  return new Set(list.split(', ').map(comparable));
}

/** A customer may be called Total, or pay a closing balance, but such a row also says who paid or how. */
export function isSummary(row: RowCells): boolean {
  const { raw, cells } = row.record;
  if (!MAY_BE_SUMMARY.test(raw)) return false;
  if (BALANCE.test(row.get('payer_name'))) return true;
  const isLabel = (text: string): boolean => BALANCE.test(text) || SUM.test(text);
  const identifying = (['id', 'last_name', 'payer_name', 'payment_mode'] as const).map((field) =>
    row.get(field),
  );
  return cells.some(isLabel) && identifying.every((text) => text === '' || isLabel(text));
}

/** Why the row's status keeps it from being imported. With `isDoubt`, the file is refused until the user has decided. */
export function statusVerdict(
  row: RowCells,
  { paid_status = [] }: ImportOptions,
): { problem: ImportProblem; isDoubt?: boolean } | undefined {
  if (/^(?:false|no)$/i.test(row.get('captured'))) return { problem: NOT_CAPTURED };
  const text = row.get('status');
  const status = text && comparable(text);
  if (status === '' || PAID.has(status) || paid_status.some((word) => comparable(word) === status))
    return undefined;
  if (UNPAID.has(status) || paid_status.length > 0)
    return { problem: new ImportProblem(`The status is ${quoted(text)}`) };
  const detail = `The status ${quoted(text)} does not say whether money moved. Name each status that means paid, and the rest are skipped`;
  return { problem: new ImportProblem(detail, 'paid_status'), isDoubt: true };
}

/** The cell that says that the row is no sale, whatever the sign of its amount. */
export function typeOfNoSale(row: RowCells): string | undefined {
  return row.all('type').find((type) => OUTGOING_TYPE.test(fold(type)) || NO_SALE_TYPE.test(fold(type)));
}
