import { METADATA_LIMITS } from '../model/field-rules.js';
import { fold } from '../model/words.js';
import { ImportProblem, quoted } from './import-problem.js';
import type { ImportColumn } from './import-report.js';

/** Each field, with the other headers that mean it. */
const OTHER_NAMES = {
  payment_date: ['date', 'date time', 'paid at', 'paid on'],
  first_name: ['given name', 'forename'],
  last_name: ['surname', 'family name'],
  payment_mode: ['mode', 'payment type'],
  payment_ref_no: ['reference', 'ref', 'ref no', 'reference no', 'reference number', 'payment reference'],
  amount: [],
  currency: [],
  idempotency_key: [],
  metadata: [],
  status: [],
  id: [],
};
/** These are read only from Paybelt's own export. In another sheet, a "Client" is likely to be the payer. */
const EXPORT_FIELDS = ['client', 'amount_captured', 'amount_refunded'] as const;
const REQUIRED_FIELDS = ['first_name', 'last_name', 'payment_mode', 'amount'] as const;
const IGNORE = 'ignore';

export type Field = keyof typeof OTHER_NAMES | (typeof EXPORT_FIELDS)[number];

const FIELDS_BY_NAME = new Map(
  Object.entries(OTHER_NAMES).flatMap(([field, names]) =>
    [field, ...names].map((name) => [comparable(name), field]),
  ),
);

/** Letter case, accents, spacing and punctuation do not tell two headers apart. */
function comparable(header: string): string {
  return fold(header).replace(/[^\p{L}\p{N}]/gu, '') || header.trim();
}

/** The field that a header or a mapping names. `metadata.KEY` and `metadata[KEY]` name one key of the metadata. */
function fieldNamed(name: string): string | undefined {
  const [, dotted, bracketed] = /^metadata(?:\.(.+)|\[(.+)\])$/i.exec(name.trim()) ?? [];
  const key = dotted ?? bracketed;
  if (key === undefined) return FIELDS_BY_NAME.get(comparable(name));
  return key.length <= METADATA_LIMITS.keyLength ? `metadata.${key}` : undefined;
}

function parseMapping(text: string): { column: string; field: string } | undefined {
  const [, column, target = ''] = /^(.+)=(.+)$/s.exec(text) ?? [];
  const field = comparable(target) === IGNORE ? IGNORE : fieldNamed(target);
  return field === undefined ? undefined : { column, field };
}

export function mappingsProblem(value: unknown): string | undefined {
  const wrong = (value as unknown[]).find((each) => typeof each !== 'string' || !parseMapping(each));
  if (wrong === undefined) return undefined;
  const fields = [...Object.keys(OTHER_NAMES), 'metadata.KEY', IGNORE].join(', ');
  return `must be COLUMN=FIELD, which ${quoted(String(wrong))} is not. The fields are: ${fields}`;
}

/** Which field each column of a header holds. */
export class Columns {
  readonly all: ImportColumn[];
  /** The keys of the metadata that have a column of their own, each with that column's index. */
  readonly metadataKeys: [key: string, index: number][] = [];
  readonly indexOf: Partial<Record<Field, number>> = {};
  private readonly mappings: { column: string; field: string }[];

  constructor(header: string[], map: string[] = []) {
    this.mappings = map.map((text) => parseMapping(text)!);
    const mapped = new Map(this.mappings.map(({ column, field }) => [comparable(column), field]));
    const hasIds = header.some((name) => fieldNamed(name) === 'id');
    this.all = header.map((name) => {
      const own =
        fieldNamed(name) ?? EXPORT_FIELDS.find((each) => hasIds && comparable(each) === comparable(name));
      // A column that was mapped to a field takes it from a column that only has its name.
      const field = mapped.get(comparable(name)) ?? ([...mapped.values()].includes(own!) ? undefined : own);
      return { name: name.trim(), field: field === undefined || field === IGNORE ? null : field };
    });
    for (const [index, { field }] of this.all.entries()) {
      if (field?.startsWith('metadata.')) this.metadataKeys.push([field.slice('metadata.'.length), index]);
      else if (field) this.indexOf[field as Field] = index;
    }
  }

  get recognized(): number {
    return this.all.filter(({ field }) => field !== null).length;
  }

  get missing(): Field[] {
    return REQUIRED_FIELDS.filter((field) => !(field in this.indexOf));
  }

  /** Why no row under this header could be imported. */
  problems(hasDefaultDate: boolean): ImportProblem[] {
    const problems: ImportProblem[] = [];
    const names = `The columns are: ${this.all.flatMap(({ name }) => (name ? quoted(name) : [])).join(', ')}`;
    for (const { column } of this.mappings) {
      if (this.all.some(({ name }) => comparable(name) === comparable(column))) continue;
      problems.push(new ImportProblem(`--map names ${quoted(column)}, which is no column. ${names}`, 'map'));
    }
    for (const [index, { name, field }] of this.all.entries()) {
      const first = this.all.findIndex((column) => column.field === field);
      if (field === null || first === index) continue;
      const both = `Both ${quoted(this.all[first].name)} and ${quoted(name)} hold ${field}`;
      problems.push(
        new ImportProblem(`${both}. Rename one, or choose one with --map COLUMN=${field}`, 'map'),
      );
    }
    const { missing } = this;
    if (missing.length > 0) {
      const detail = `No column holds ${missing.join(', ')}. Name each with --map COLUMN=${missing[0]}. ${names}`;
      problems.push(new ImportProblem(detail, 'map'));
    }
    if (
      !hasDefaultDate &&
      !['payment_date', 'idempotency_key', 'id'].some((field) => field in this.indexOf)
    ) {
      const detail =
        'No column holds payment_date or idempotency_key, so equal rows of another day could not be told from ' +
        "these. Name one with --map COLUMN=payment_date, or give the sheet's day with --date";
      problems.push(new ImportProblem(detail, 'date'));
    }
    return problems;
  }
}
