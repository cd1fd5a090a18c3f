import { EXPORTED_FIELDS } from '../model/payment-fields.js';
import { CARRIED_FIELDS } from './carried-fields.js';
import {
  comparable,
  currencyOfHeader,
  type Field,
  FIELDS,
  type HeaderMeaning,
  meaningOfHeader,
  meaningOfName,
  zoneOfHeader,
} from './header-names.js';
import { ImportProblem, quoted } from './import-problem.js';
import type { ImportColumn } from './import-report.js';

const IGNORE = 'ignore';
const MAPPED = -1;
/** A row's payer is the first of these columns that is filled in, and each `type` column can rule a row out. */
const FIELDS_OF_SEVERAL_COLUMNS = ['payer_name', 'type'];
/** In a file of another system, a "Client" is no client of the API. */
const FIELDS_BESIDE_AN_ID = ['client', 'amount_captured'];

/** The options that bear on what a header has to hold. */
interface HeaderOptions {
  map?: string[];
  date?: string;
  mode?: string;
}

interface Claim extends HeaderMeaning {
  index: number;
}

/** Where the cells of a row are, and what the header says about all rows. */
export interface Layout {
  /** The best column of each field comes first. */
  indexesOf: Map<string, number[]>;
  /** The keys of the metadata that have a column of their own, each with that column's index. */
  metadataKeys: [key: string, index: number][];
  currency?: string;
  zone?: string;
}

function parseMapping(text: string): { column: string; field: string } | undefined {
  const [, column, target = ''] = /^(.+)=(.+)$/s.exec(text) ?? [];
  const field = comparable(target) === IGNORE ? IGNORE : meaningOfName(target)?.field;
  return field === undefined ? undefined : { column, field };
}

export function mappingsProblem(value: unknown): string | undefined {
  const wrong = (value as unknown[]).find((each) => typeof each !== 'string' || !parseMapping(each));
  if (wrong === undefined) return undefined;
  const fields = [...FIELDS, 'metadata.KEY', IGNORE].join(', ');
  return `must be COLUMN=FIELD, which ${quoted(String(wrong))} is not. The fields are: ${fields}`;
}

/** Which field each column of a header holds. */
export class Columns {
  private readonly mappings: { column: string; field: string }[];
  private readonly claims: Claim[];

  constructor(
    private readonly header: string[],
    private readonly options: HeaderOptions,
  ) {
    this.mappings = (options.map ?? []).map((text) => parseMapping(text)!);
    this.claims = chooseClaims(this.allClaims());
  }

  get all(): ImportColumn[] {
    const fields = new Map(this.claims.map(({ index, field }) => [index, field]));
    return this.header.map((name, index) => ({ name: name.trim(), field: fields.get(index) ?? null }));
  }

  get recognized(): number {
    return this.claims.length;
  }

  /** A row that names neither is no header. */
  get namesAmountAndPayer(): boolean {
    return this.has('amount') && (this.has('last_name') || this.has('payer_name') || this.has('id'));
  }

  get layout(): Layout {
    const layout = layoutOf(this.claims);
    const [amount, date = [], time = []] = ['amount', 'payment_date', 'time'].map((field) =>
      layout.indexesOf.get(field),
    );
    const zones = [...time, ...date].map((index) => zoneOfHeader(this.header[index]));
    return {
      ...layout,
      currency: amount && currencyOfHeader(this.header[amount[0]]),
      zone: zones.find(Boolean),
    };
  }

  /**
   * The columns that version 0.2 read, which knew no fallback and nothing of what a header says. A required field
   * stays, since it must have been mapped. Undefined if that version could not have imported the file.
   */
  get basicLayout(): Layout | undefined {
    if (!['first_name', 'last_name', 'payment_mode'].every((field) => this.has(field))) return undefined;
    const needsDate = !this.options.date && !this.has('idempotency_key');
    const required = [
      'first_name',
      'last_name',
      'payment_mode',
      'amount',
      ...(needsDate ? ['payment_date'] : []),
    ];
    const isBasic = ({ field, rank }: Claim): boolean =>
      required.includes(field) || (rank <= 0 && !['id', 'time', 'timezone', 'payer_name'].includes(field));
    return layoutOf(this.claims.filter(isBasic));
  }

  /** Why no row under this header could be imported. */
  problems(): ImportProblem[] {
    const problems: ImportProblem[] = [];
    const names = `The columns are: ${this.all.flatMap(({ name }) => (name ? quoted(name) : [])).join(', ')}`;
    for (const { column } of this.mappings) {
      if (this.header.some((name) => comparable(name) === comparable(column))) continue;
      problems.push(new ImportProblem(`No column is named ${quoted(column)}. ${names}`, 'map'));
    }
    for (const { field, index } of this.claims) {
      const first = this.claims.find((claim) => claim.field === field)!.index;
      if (first === index || FIELDS_OF_SEVERAL_COLUMNS.includes(field)) continue;
      const both = [first, index].map((each) => this.header[each].trim());
      const detail = `Both ${both.map(quoted).join(' and ')} hold ${field}. Rename one, or choose one`;
      problems.push(
        new ImportProblem(
          detail,
          'map',
          both.map((name) => `${name}=${field}`),
        ),
      );
    }
    const missing = this.missing();
    if (missing.length > 0) {
      const detail = `No column holds ${missing.join(', ')}. ${names}`;
      problems.push(new ImportProblem(detail, 'map', [`COLUMN=${missing[0]}`]));
    }
    if (!this.has('payment_mode') && !this.options.mode) {
      problems.push(
        new ImportProblem('No column holds payment_mode: say how these were paid', 'mode', ['CASH']),
      );
    }
    if (!this.options.date && !['payment_date', 'idempotency_key', 'id'].some((field) => this.has(field))) {
      const detail =
        'No column holds payment_date or idempotency_key, so equal rows of another day could not be told from ' +
        "these. Say which column has the date, or give the sheet's day";
      problems.push(new ImportProblem(detail, 'date'));
    }
    return problems;
  }

  /** Beside "First name", a "Name" may be the last name or the whole name, so the one part needs the other. */
  private missing(): Field[] {
    const parts = (['first_name', 'last_name'] as const).filter((field) => !this.has(field));
    const hasPayer = this.has('payer_name') || this.has('id');
    const names: Field[] = parts.length < 2 ? parts : hasPayer ? [] : ['payer_name'];
    return this.has('amount') ? names : [...names, 'amount'];
  }

  private has(field: string): boolean {
    return this.claims.some((claim) => claim.field === field);
  }

  private allClaims(): Claim[] {
    const mapped = new Map(this.mappings.map(({ column, field }) => [comparable(column), field]));
    const names = new Set(this.header.map(comparable));
    return this.header.flatMap((name, index) => {
      const field = mapped.get(comparable(name));
      const meaning = field ? { field, rank: MAPPED } : meaningAmong(names, name);
      return meaning && meaning.field !== IGNORE ? { ...meaning, index } : [];
    });
  }
}

/** A few headers have a meaning only among certain others. `names` holds them all, in comparable spelling. */
function meaningAmong(names: Set<string>, header: string): HeaderMeaning | undefined {
  const name = comparable(header);
  // Stripe's "Mode" is Live or Test.
  if (
    name === 'mode' &&
    names.has('amountrefunded') &&
    (names.has('createddateutc') || names.has('createdutc'))
  )
    return undefined;
  // Revolut's "State" is a status, where others' is part of an address.
  if (name === 'state' && names.has('completeddate')) return { field: 'status', rank: 1 };
  if (CARRIED_FIELDS.includes(header) && names.has('id') && names.has('paymentrefno'))
    return { field: header, rank: 1 };
  // Paybelt's own export spells its fields exactly, and its `payment_method` or `payment_id` stands for no other.
  const meaning = meaningOfHeader(header);
  const isOwn = names.has('paymentrefno') && (EXPORTED_FIELDS as string[]).includes(header);
  if (!meaning || (isOwn && meaning.field !== header)) return undefined;
  return FIELDS_BESIDE_AN_ID.includes(meaning.field) && !names.has('id') ? undefined : meaning;
}

/** Keeps each field's best columns. A column that was mapped to a field takes it from all that only have its name. */
function chooseClaims(all: Claim[]): Claim[] {
  const best = new Map<string, Claim>();
  const ranked = all.toSorted((a, b) => a.rank - b.rank);
  for (const claim of ranked) if (!best.has(claim.field)) best.set(claim.field, claim);
  // A bank's statement names the payer in its description. In an export with ids, that is what was sold.
  const description = best.get('description');
  if (description && !['payer_name', 'first_name', 'last_name', 'id'].some((field) => best.has(field))) {
    best.set('payer_name', Object.assign(description, { field: 'payer_name' }));
  }
  return ranked.filter(({ field, rank, index }) => {
    const first = best.get(field)!;
    if (field === 'description') return false;
    if (FIELDS_OF_SEVERAL_COLUMNS.includes(field) && first.rank !== MAPPED) return true;
    return index === first.index || (rank === first.rank && (rank <= 0 || field === 'amount'));
  });
}

function layoutOf(claims: Claim[]): Layout {
  const layout: Layout = { indexesOf: new Map(), metadataKeys: [] };
  for (const { field, index } of claims) {
    if (field.startsWith('metadata.')) layout.metadataKeys.push([field.slice('metadata.'.length), index]);
    else layout.indexesOf.set(field, [...(layout.indexesOf.get(field) ?? []), index]);
  }
  return layout;
}
