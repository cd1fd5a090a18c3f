export const SETTLING_OPTIONS = [
  'map',
  'timezone',
  'date_order',
  'decimal',
  'encoding',
  'currency',
  'date',
  'mode',
  'paid_status',
  'skip_outgoing',
  'import_lookalikes',
] as const;
export type SettlingOption = (typeof SETTLING_OPTIONS)[number];

/**
 * What is wrong with a cell or a row, or why a row is skipped. It is no Error, since a file can have a million, and
 * none needs a stack. `detail` names no flag or field: the command line and the console each spell `option` their way.
 */
export class ImportProblem {
  constructor(
    readonly detail: string,
    /** The option that would settle it, if there is one. */
    readonly option?: SettlingOption,
    /** Values of that option that may fit. */
    readonly suggestions?: string[],
  ) {}
}

/** The rest of the file cannot be read. */
export class UnreadableFile extends Error {
  constructor(
    readonly line: number,
    readonly problems: ImportProblem[],
  ) {
    super('The file cannot be read');
  }
}

/** A cell's text for a message. */
export function quoted(text: string): string {
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60).toWellFormed()}…` : text);
}
