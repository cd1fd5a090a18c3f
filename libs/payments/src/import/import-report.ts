import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { type ImportProblem, SETTLING_OPTIONS, type SettlingOption } from './import-problem.js';
import type { ImportRow } from './row-reader.js';

const MOST_ERRORS = 100;
/** One option settles all of these at once, and a long list of them would hide the other errors. */
const MOST_ERRORS_OF_ONE_OPTION = 10;
const PREVIEW_ROWS = 20;
const MOST_REASONS = 50;
const MOST_LINES_OF_ONE_REASON = 100;
const OTHER_REASON = 'Another status or type';
const OUTCOMES = ['imported', 'already_there', 'skipped'] as const;
const TEXT = { type: String, nullable: true };

export class ImportError {
  @ApiProperty({ type: 'integer' }) line!: number;
  @ApiProperty() detail!: string;
  @ApiPropertyOptional({ enum: SETTLING_OPTIONS, description: 'The parameter that would settle it' })
  option?: SettlingOption;

  @ApiPropertyOptional({ type: [String], description: 'Values of that parameter that may fit' })
  suggestions?: string[];
}

export class SkippedRows {
  @ApiProperty() reason!: string;
  @ApiProperty({ type: 'integer' }) count!: number;
  @ApiProperty({ type: 'array', items: { type: 'integer' }, description: 'The first 100' }) lines!: number[];
  @ApiPropertyOptional({ enum: SETTLING_OPTIONS, description: 'The parameter that would import them' })
  option?: SettlingOption;
}

export class ImportColumn {
  @ApiProperty({ description: 'As the header spells it' }) name!: string;
  @ApiProperty({ ...TEXT, description: 'Null for a column that is left out' }) field!: string | null;
}

export class ImportPreviewRow {
  @ApiProperty({ type: 'integer' }) line!: number;
  @ApiProperty({ ...TEXT, format: 'date-time' }) payment_date!: string | null;
  @ApiProperty(TEXT) first_name!: string | null;
  @ApiProperty(TEXT) last_name!: string | null;
  @ApiProperty(TEXT) payer_name!: string | null;
  @ApiProperty(TEXT) payment_mode!: string | null;
  @ApiProperty(TEXT) payment_ref_no!: string | null;
  @ApiProperty(TEXT) amount!: string | null;
  @ApiProperty(TEXT) currency!: string | null;
  @ApiProperty({ enum: OUTCOMES }) outcome!: (typeof OUTCOMES)[number];
}

export class ImportReport {
  @ApiProperty({ type: 'integer', description: 'In a dry run, how many would be' })
  imported: number = 0;

  @ApiProperty({ type: 'integer' })
  already_there: number = 0;

  @ApiProperty({ type: 'integer', description: 'Rows that are no payments, or may be stored already' })
  skipped: number = 0;

  @ApiProperty({ type: [SkippedRows], description: 'The skipped rows, by reason' })
  skipped_rows: SkippedRows[] = [];

  @ApiProperty({ type: [ImportError], description: 'Up to 100. If there is any, nothing is imported' })
  errors: ImportError[] = [];

  @ApiProperty({ type: 'integer' })
  error_count: number = 0;

  @ApiProperty()
  dry_run: boolean = false;

  @ApiProperty({ type: [ImportColumn] })
  columns: ImportColumn[] = [];

  @ApiProperty({ type: [ImportPreviewRow], description: 'The first rows without an error, as they are read' })
  preview: ImportPreviewRow[] = [];

  @ApiProperty({ type: [String], description: 'What was left out or assumed' })
  notes: string[] = [];

  addRow({ line, payment }: ImportRow, outcome: ImportPreviewRow['outcome']): void {
    this[outcome]++;
    if (this.preview.length === PREVIEW_ROWS) return;
    this.preview.push({
      line,
      payment_date: payment?.payment_date ?? null,
      first_name: payment?.first_name || null,
      last_name: payment?.last_name || null,
      payer_name: payment?.payer_name || null,
      payment_mode: payment?.payment_mode || null,
      payment_ref_no: payment?.payment_ref_no ?? null,
      amount: payment?.amount || null,
      currency: payment?.currency ?? null,
      outcome,
    });
  }

  addSkipped(row: ImportRow, { detail, option }: ImportProblem): void {
    this.addRow(row, 'skipped');
    const groups = this.skipped_rows;
    const hasRoom = option || groups.length < MOST_REASONS || groups.some((each) => each.reason === detail);
    const reason = hasRoom ? detail : OTHER_REASON;
    let group = groups.find((each) => each.reason === reason);
    if (!group) groups.push((group = { reason, count: 0, lines: [], option }));
    if (group.count++ < MOST_LINES_OF_ONE_REASON) group.lines.push(row.line);
  }

  addError(line: number, { detail, option, suggestions }: ImportProblem): void {
    this.error_count++;
    if (this.errors.length === MOST_ERRORS) return;
    const alike = option ? this.errors.filter((error) => error.option === option).length : 0;
    if (alike < MOST_ERRORS_OF_ONE_OPTION) this.errors.push({ line, detail, option, suggestions });
  }
}

export interface ImportProgress {
  phase: 'checking' | 'importing';
  done: number;
  /** Null while the file is being checked. */
  total: number | null;
}
