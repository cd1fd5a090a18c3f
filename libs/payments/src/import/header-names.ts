import { METADATA_LIMITS } from '../model/field-rules.js';
import type { ExportedField } from '../model/payment-fields.js';
import { fold } from '../model/words.js';
import { isCurrencySign } from './currency-signs.js';
import { zonesNamed } from './written-zone.js';

/** What a column can say about a row without being a field of the payment. */
type RowFact = 'idempotency_key' | 'time' | 'timezone' | 'type' | 'amount_out' | 'captured' | 'description';

interface Names {
  /** Headers that always mean the field, as its own name does. Two of them in one file are an error. */
  synonyms?: string;
  /** Headers of other systems' exports, the best first. Each counts only in a file that has no better one. */
  fallbacks?: string;
}

const NAMES = {
  payment_date: {
    synonyms: 'date, date time, paid at, paid on',
    fallbacks:
      'transaction date, date paid, completed date, booking date, posting date, posted date, post date, ' +
      'created date, created, created at, timestamp, datum, buchungstag, buchungsdatum, buchung, value date',
  },
  time: { fallbacks: 'time, time of day, transaction time, payment time, uhrzeit, zeit' },
  timezone: { fallbacks: 'time zone, tz, zeitzone' },
  first_name: { synonyms: 'given name, forename', fallbacks: 'vorname' },
  last_name: { synonyms: 'surname, family name', fallbacks: 'nachname' },
  payer_name: {
    fallbacks:
      'payer name, name, full name, payer, customer name, card name, cardholder name, billing name, counterparty, ' +
      'counterparty name, beguenstigter zahlungspflichtiger, auftraggeber empfanger, auftraggeber, payee, ' +
      'customer description, customer, customer email',
  },
  payment_mode: {
    synonyms: 'mode, payment type',
    fallbacks: 'payment method type, payment source type, payment method, method, zahlungsart',
  },
  payment_ref_no: {
    synonyms: 'reference, ref, ref no, reference no, reference number, payment reference',
    fallbacks: 'invoice number, invoice no, invoice id, order number, order id, referenz, verwendungszweck',
  },
  amount: {
    fallbacks:
      'total collected, gross, gross amount, amount paid, payment amount, transaction amount, credit, credit amount, ' +
      'paid in, money in, deposit, deposits, deposit amount, betrag, brutto, haben, total',
  },
  amount_out: {
    fallbacks: 'debit, debit amount, paid out, money out, withdrawal, withdrawals, withdrawal amount, soll',
  },
  currency: { fallbacks: 'currency code, ccy, wahrung, waehrung' },
  idempotency_key: {},
  metadata: {},
  status: { fallbacks: 'payment status, transaction status, financial status, result' },
  captured: { fallbacks: 'captured' },
  type: {
    fallbacks:
      'type, transaction type, event type, reporting category, balance impact, debit credit, credit debit, dr cr, ' +
      'cr dr, direction, typ, soll haben',
  },
  id: {
    fallbacks: 'transaction id, txn id, payment id, charge id, balance transaction id, transaktionscode',
  },
  description: { fallbacks: 'description, transaction description, narrative, narration, details, memo' },
  client: {},
  amount_captured: {},
  amount_refunded: {},
} satisfies Partial<Record<ExportedField | RowFact, Names>>;

export type Field = keyof typeof NAMES;
export const FIELDS = Object.keys(NAMES) as Field[];

export interface HeaderMeaning {
  /** A `Field`, or `metadata.KEY`. */
  field: string;
  /** 0 for the field's name or a synonym, and more for each worse fallback. */
  rank: number;
}

// A later entry replaces an earlier one, so a name that is listed as a fallback is one.
const MEANINGS = new Map<string, HeaderMeaning>(
  Object.entries<Names>(NAMES).flatMap(([field, { synonyms, fallbacks }]) => [
    ...[field, ...(synonyms?.split(', ') ?? [])].map(
      (name) => [comparable(name), { field, rank: 0 }] as const,
    ),
    ...(fallbacks?.split(', ') ?? []).map(
      (name, index) => [comparable(name), { field, rank: index + 1 }] as const,
    ),
  ]),
);

/** Letter case, accents, spacing and punctuation do not tell two headers apart. */
export function comparable(header: string): string {
  return fold(header).replace(/[^\p{L}\p{N}]/gu, '') || header.trim();
}

/** `metadata.KEY`, `metadata[KEY]` and Stripe's `KEY (metadata)` name one key of the metadata. */
export function meaningOfName(name: string): HeaderMeaning | undefined {
  const [, dotted, bracketed, stripes] =
    /^metadata(?:\.(.+)|\[(.+)\])$|^(.+) \(metadata\)$/i.exec(name.trim()) ?? [];
  const key = dotted ?? bracketed ?? stripes;
  if (key === undefined) return MEANINGS.get(comparable(name));
  return key.length <= METADATA_LIMITS.keyLength
    ? { field: `metadata.${key}`, rank: stripes ? 1 : 0 }
    : undefined;
}

/** As `meaningOfName`, but a header may also name a currency or a zone: `Amount (£)`, `created_utc`. */
export function meaningOfHeader(header: string): HeaderMeaning | undefined {
  const whole = meaningOfName(header);
  if (whole) return whole;
  const meaning = meaningOfName(splitHeader(header).stem);
  if (!meaning) return undefined;
  const qualifies = ['amount', 'amount_out'].includes(meaning.field)
    ? currencyOfHeader(header)
    : ['payment_date', 'time'].includes(meaning.field) && zoneOfHeader(header);
  return qualifies ? { field: meaning.field, rank: meaning.rank + 0.5 } : undefined;
}

export function currencyOfHeader(header: string): string | undefined {
  const { ending } = splitHeader(header);
  return ending.length > 1 && isCurrencySign(ending) ? ending : /\p{Sc}/u.exec(header)?.[0];
}

export function zoneOfHeader(header: string): string | undefined {
  const { ending } = splitHeader(header);
  return ending && zonesNamed(ending).length > 0 ? ending : undefined;
}

/** Splits off what is in brackets at the end, or else the last word. */
function splitHeader(header: string): { stem: string; ending: string } {
  const text = header.slice(0, 100).trim();
  const [, stem = text, ending = ''] =
    /^(.+?)\s*[([](?:in )?(.+)[)\]]$/.exec(text) ?? /^(.+?)(?: in)?[ _]+([^ _]+)$/.exec(text) ?? [];
  return { stem, ending: ending.trim() };
}
