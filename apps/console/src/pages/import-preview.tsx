import type { JSX } from 'preact';
import type { ImportReport } from '../api/types.js';
import { Field } from '../ui/form.js';
import { count, money, plural, time } from '../ui/format.js';
import { Card } from '../ui/page.js';
import { Table } from '../ui/table.js';
import { OPTION_LABELS } from './import-options.js';

const FIELDS = {
  payment_date: 'Date',
  time: 'Time',
  timezone: 'Time zone',
  payer_name: 'Payer',
  first_name: 'First name',
  last_name: 'Last name',
  payment_mode: 'Mode',
  payment_ref_no: 'Reference',
  amount: 'Amount',
  amount_out: 'Amount paid out',
  currency: 'Currency',
  status: 'Status',
  type: 'Type',
  id: 'Id',
  idempotency_key: 'Idempotency key',
  ignore: 'Left out',
};

const OUTCOMES = {
  imported: ['good', 'New'],
  already_there: ['plain', 'Already there'],
  skipped: ['warn', 'Skipped'],
};

interface ColumnChoicesProps {
  columns: ImportReport['columns'];
  onChange: (column: string, field: string) => void;
}

export function ColumnChoices({ columns, onChange }: ColumnChoicesProps): JSX.Element {
  return (
    <div class="filters">
      {columns.map(({ name, field }) => {
        const choices = {
          ...(field ? { [field]: field } : { '': 'Choose…' }),
          ...FIELDS,
          [`metadata.${name}`]: 'Metadata',
        };
        return (
          <Field key={name} label={`Column “${name}”`}>
            <select value={field ?? ''} onChange={(event) => onChange(name, event.currentTarget.value)}>
              {Object.entries(choices).map(([value, label]) => (
                <option key={value} value={value}>
                  {label}
                </option>
              ))}
            </select>
          </Field>
        );
      })}
    </div>
  );
}

export function Preview({
  errors,
  error_count,
  dry_run,
  imported,
  already_there,
  skipped,
  skipped_rows,
  notes,
  preview,
}: ImportReport): JSX.Element {
  if (error_count > 0) {
    const shown = error_count > errors.length ? `; the first ${errors.length} are shown` : '';
    return (
      <Card title={`Nothing can be imported: ${plural(error_count, 'error')}${shown}`}>
        <Table
          rows={errors}
          rowKey={({ line, detail }) => `${line} ${detail}`}
          columns={[
            ['Line', ({ line }) => line, 'time'],
            ['Error', ({ detail }) => detail, 'wide'],
            ['Settled by', ({ option }) => option && OPTION_LABELS[option]],
          ]}
          empty={['No errors']}
        />
      </Card>
    );
  }
  return (
    <>
      <div class={`notice ${dry_run ? 'info' : 'good'}`} role="status">
        <p>
          <strong>
            {plural(imported, 'payment')} {dry_run ? 'would be added' : 'added'}, {count(already_there)}{' '}
            already there{skipped > 0 && `, ${count(skipped)} skipped`}.
          </strong>{' '}
          {notes.join(' ')}
        </p>
      </div>
      {skipped > 0 && <SkippedRows groups={skipped_rows} />}
      <Card title={`The first ${plural(preview.length, 'row')}, as read`}>
        <Table
          rows={preview}
          rowKey={({ line }) => String(line)}
          columns={[
            ['Line', ({ line }) => line, 'time'],
            ['Date', ({ payment_date }) => time(payment_date), 'time'],
            ['Payer', (row) => <bdi>{row.payer_name ?? [row.first_name, row.last_name].join(' ')}</bdi>],
            ['Mode', ({ payment_mode }) => payment_mode],
            ['Reference', ({ payment_ref_no }) => payment_ref_no],
            ['Amount', ({ amount, currency }) => money(amount, currency), 'number'],
            [
              'Outcome',
              ({ outcome }) => <span class={`badge ${OUTCOMES[outcome][0]}`}>{OUTCOMES[outcome][1]}</span>,
            ],
          ]}
          empty={['The file has no rows']}
        />
      </Card>
    </>
  );
}

function SkippedRows({ groups }: { groups: ImportReport['skipped_rows'] }): JSX.Element {
  return (
    <Card title="Skipped rows">
      <Table
        rows={groups}
        rowKey={({ reason }) => reason}
        columns={[
          ['Reason', ({ reason }) => reason, 'wide'],
          ['Rows', (group) => count(group.count), 'number'],
          [
            'Lines',
            (group) => group.lines.join(', ') + (group.count > group.lines.length ? ', …' : ''),
            'wide',
          ],
          ['To import them', ({ option }) => option && OPTION_LABELS[option]],
        ]}
        empty={['No row is skipped']}
      />
    </Card>
  );
}
