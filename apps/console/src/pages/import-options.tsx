import type { JSX } from 'preact';
import type { ImportReport } from '../api/types.js';
import { Field, type FormValues, submitted } from '../ui/form.js';
import { allZones, ZONE } from '../ui/zone.js';

/** The label of the field that sets each option, by which an error points to that field. */
export const OPTION_LABELS: Record<NonNullable<ImportReport['errors'][number]['option']>, string> = {
  map: 'The columns above',
  timezone: 'Time zone',
  date_order: 'Date order',
  decimal: 'Decimal mark',
  encoding: 'Encoding',
  currency: 'Default currency',
  date: 'Default date',
  mode: 'Default mode',
  paid_status: 'Statuses that mean paid',
  skip_outgoing: 'Outgoing rows',
  import_lookalikes: 'Lookalikes',
};

export function Options({ onChange }: { onChange: (options: FormValues) => void }): JSX.Element {
  const asInFile = <option value="">From the file</option>;
  return (
    <form class="filters" onChange={(event) => onChange(submitted(event))} onSubmit={submitted}>
      <Field label={OPTION_LABELS.timezone}>
        <select name="timezone">
          {[...new Set([ZONE, ...allZones()])].map((zone) => (
            <option key={zone}>{zone}</option>
          ))}
        </select>
      </Field>
      <Field label={OPTION_LABELS.date_order}>
        <select name="date_order">
          {asInFile}
          <option value="dmy">Day, month, year</option>
          <option value="mdy">Month, day, year</option>
          <option value="ymd">Year, month, day</option>
        </select>
      </Field>
      <Field label={OPTION_LABELS.decimal}>
        <select name="decimal">
          {asInFile}
          <option value=".">Point</option>
          <option value=",">Comma</option>
        </select>
      </Field>
      <Field label={OPTION_LABELS.encoding}>
        <input name="encoding" placeholder="UTF-8" list="encodings" />
      </Field>
      <datalist id="encodings">
        <option value="windows-1252" />
        <option value="utf-16le" />
      </datalist>
      <Field label={OPTION_LABELS.currency}>
        <input name="currency" maxLength={3} />
      </Field>
      <Field label={OPTION_LABELS.date}>
        <input name="date" type="date" />
      </Field>
      <Field label={OPTION_LABELS.mode}>
        <input name="mode" maxLength={255} />
      </Field>
      <Field label={OPTION_LABELS.paid_status}>
        <input name="paid_status" placeholder="With commas between" />
      </Field>
      <Field label={OPTION_LABELS.skip_outgoing}>
        <select name="skip_outgoing">
          <option value="">Refuse the file</option>
          <option value="true">Skip</option>
        </select>
      </Field>
      <Field label={OPTION_LABELS.import_lookalikes}>
        <select name="import_lookalikes">
          <option value="">Skip</option>
          <option value="true">Import</option>
        </select>
      </Field>
    </form>
  );
}
