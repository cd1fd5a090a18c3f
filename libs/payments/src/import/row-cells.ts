import type { Layout } from './columns.js';
import type { CsvRecord } from './csv-records.js';
import type { Field } from './header-names.js';

/** The cells of one row, by the fields that they hold. */
export class RowCells {
  constructor(
    readonly record: CsvRecord,
    readonly layout: Layout,
  ) {}

  /** The first of the field's cells that is filled in, or the empty text. */
  get(field: Field): string {
    const indexes = this.layout.indexesOf.get(field);
    if (!indexes) return '';
    for (const index of indexes) {
      const text = this.at(index);
      if (text !== '') return text;
    }
    return '';
  }

  all(field: Field): string[] {
    return this.layout.indexesOf.get(field)?.map((index) => this.at(index)) ?? [];
  }

  /** Undoes the two ways of keeping a spreadsheet from changing a text: `'-` and `="0042"`. */
  at(index: number): string {
    const text = this.record.cells[index]?.trim() ?? '';
    if (text[0] === "'") return text.replace(/^'(?=[-=+@\t\r＝＋－＠])/, '');
    return text[0] === '=' ? text.replace(/^="(.*)"$/s, '$1') : text;
  }
}
