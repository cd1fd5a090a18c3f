import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';
import { type Query, upload, withQuery } from '../api/http.js';
import type { ImportProgress, ImportReport } from '../api/types.js';
import { Action } from '../ui/action.js';
import { Field, type FormValues, submitted } from '../ui/form.js';
import { count, plural } from '../ui/format.js';
import { Card, Page } from '../ui/page.js';
import { allZones, ZONE } from '../ui/zone.js';
import { ColumnChoices, Preview } from './import-preview.js';

type Line = { progress?: ImportProgress; result?: ImportReport; error?: string };

/** A preview belongs to the file and options that it was made from, and only those can be imported. */
interface Checked {
  file: File;
  query: Query;
  report?: ImportReport;
  error?: string;
}

export function ImportPage(): JSX.Element {
  const [file, setFile] = useState<File>();
  const [options, setOptions] = useState<FormValues>({ timezone: ZONE });
  const [fields, setFields] = useState<FormValues>({});
  const [checked, setChecked] = useState<Checked>();
  const [progress, setProgress] = useState<ImportProgress>();

  useEffect(() => {
    setChecked(undefined);
    if (!file) return;
    const query = { ...options, map: Object.entries(fields).map((pair) => pair.join('=')) };
    const superseded = new AbortController();
    void send(file, { ...query, dry_run: 'true' }, setProgress, superseded.signal)
      .then(
        (report) => ({ report }),
        ({ message }: Error) => ({ error: message }),
      )
      .then((answer) => superseded.signal.aborted || setChecked({ file, query, ...answer }));
    return () => superseded.abort();
  }, [file, options, fields]);

  const choose = (event: JSX.TargetedEvent<HTMLInputElement>): void => {
    setFields({});
    setFile(event.currentTarget.files?.[0]);
  };
  const report = checked?.report;
  const run = async (): Promise<string> => {
    const result = await send(checked!.file, checked!.query, setProgress);
    setChecked({ ...checked!, report: result });
    if (result.error_count > 0) throw new Error('The file has errors, so nothing was imported');
    return `Imported ${plural(result.imported, 'payment')}`;
  };
  const importButton = report?.dry_run && report.error_count === 0 && report.imported > 0 && (
    <Action
      label="Import"
      kind="primary"
      ask={`Import ${plural(report.imported, 'payment')} from ${file?.name}?`}
      run={run}
    >
      <p>They are recorded, and nobody is charged. A payment cannot be deleted.</p>
    </Action>
  );

  return (
    <Page
      title="Import"
      lead="Nothing is stored until you have seen the preview."
      back={['/payments', 'Payments']}
      actions={importButton}
    >
      <Card title="File">
        <div class="filters wide">
          <Field label="CSV file">
            <input type="file" accept=".csv,.tsv,.txt" onChange={choose} />
          </Field>
        </div>
        <Options onChange={setOptions} />
        {report && (
          <ColumnChoices
            columns={report.columns}
            onChange={(column, field) => setFields({ ...fields, [column]: field })}
          />
        )}
      </Card>
      {progress && (
        <p class="notice info" role="status">
          {progress.phase === 'checking' ? 'Checking' : 'Importing'}: {count(progress.done)}
          {progress.total ? ` of ${count(progress.total)}` : ''} rows
        </p>
      )}
      {checked?.error && (
        <p class="notice bad" role="alert">
          {checked.error}
        </p>
      )}
      {report && <Preview {...report} />}
    </Page>
  );
}

async function send(
  file: File,
  query: Query,
  onProgress: (progress?: ImportProgress) => void,
  signal?: AbortSignal,
): Promise<ImportReport> {
  onProgress({ phase: 'checking', done: 0, total: null });
  try {
    for await (const line of upload<Line>(withQuery('/admin/payments/import', query), file, signal)) {
      if (line.result) return line.result;
      if (line.error) throw new Error(line.error);
      onProgress(line.progress);
    }
    throw new Error('The answer broke off. Send the file again: only what is missing will be added');
  } finally {
    if (!signal?.aborted) onProgress(undefined);
  }
}

function Options({ onChange }: { onChange: (options: FormValues) => void }): JSX.Element {
  const asInFile = <option value="">From the file</option>;
  return (
    <form class="filters" onChange={(event) => onChange(submitted(event))} onSubmit={submitted}>
      <Field label="Time zone">
        <select name="timezone">
          {[...new Set([ZONE, ...allZones()])].map((zone) => (
            <option key={zone}>{zone}</option>
          ))}
        </select>
      </Field>
      <Field label="Date order">
        <select name="date_order">
          {asInFile}
          <option value="dmy">Day, month, year</option>
          <option value="mdy">Month, day, year</option>
        </select>
      </Field>
      <Field label="Decimal mark">
        <select name="decimal">
          {asInFile}
          <option value=".">Point</option>
          <option value=",">Comma</option>
        </select>
      </Field>
      <Field label="Encoding">
        <input name="encoding" placeholder="UTF-8" list="encodings" />
      </Field>
      <datalist id="encodings">
        <option value="windows-1252" />
        <option value="utf-16le" />
      </datalist>
      <Field label="Default currency">
        <input name="currency" maxLength={3} />
      </Field>
      <Field label="Default date">
        <input name="date" type="date" />
      </Field>
    </form>
  );
}
