import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { type ImportProblem, SETTLING_OPTIONS, type SettlingOption } from './import-problem.js';

const MOST_ERRORS = 100;
/** One option settles all of these at once, and a long list of them would hide the other errors. */
const MOST_ERRORS_OF_ONE_OPTION = 10;
const TEXT = { type: String, nullable: true };

export class ImportError {
  @ApiProperty({ type: 'integer' }) line!: number;
  @ApiProperty() detail!: string;
  @ApiPropertyOptional({ enum: SETTLING_OPTIONS, description: 'The parameter that would settle it' })
  option?: SettlingOption;
}

export class ImportColumn {
  @ApiProperty({ description: 'As the header spells it' }) name!: string;
  @ApiProperty({ ...TEXT, description: 'Null for a column that is left out' }) field!: string | null;
}

export class ImportPreviewRow {
  @ApiProperty({ type: 'integer' }) line!: number;
  @ApiProperty({ ...TEXT, format: 'date-time' }) payment_date!: string | null;
  @ApiProperty({ required: false }) first_name?: string;
  @ApiProperty({ required: false }) last_name?: string;
  @ApiProperty() payment_mode!: string;
  @ApiProperty() payment_ref_no!: string;
  @ApiProperty() amount!: string;
  @ApiProperty(TEXT) currency!: string | null;
}

export class ImportReport {
  @ApiProperty({ type: 'integer', description: 'In a dry run, how many would be' })
  imported: number = 0;

  @ApiProperty({ type: 'integer' })
  already_there: number = 0;

  @ApiProperty({ type: 'integer', description: 'Rows whose status says that no money has moved' })
  skipped: number = 0;

  @ApiProperty({ type: [ImportError], description: 'Up to 100. If there is any, nothing is imported' })
  errors: ImportError[] = [];

  @ApiProperty({ type: 'integer' })
  error_count: number = 0;

  @ApiProperty()
  dry_run: boolean = false;

  @ApiProperty({ type: [ImportColumn] })
  columns: ImportColumn[] = [];

  @ApiProperty({ type: [ImportPreviewRow], description: 'The first valid rows, as they are read' })
  preview: ImportPreviewRow[] = [];

  @ApiProperty({ type: [String], description: 'What was left out or assumed' })
  notes: string[] = [];

  addError(line: number, { detail, option }: ImportProblem): void {
    this.error_count++;
    if (this.errors.length === MOST_ERRORS) return;
    const alike = option ? this.errors.filter((error) => error.option === option).length : 0;
    if (alike < MOST_ERRORS_OF_ONE_OPTION) this.errors.push({ line, detail, option });
  }
}

export interface ImportProgress {
  phase: 'checking' | 'importing';
  done: number;
  /** Null while the file is being checked. */
  total: number | null;
}
