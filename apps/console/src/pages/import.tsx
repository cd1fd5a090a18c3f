import type { JSX } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import { type Query, upload, withQuery } from '../api/http.js';
import type { ImportProgress, ImportReport } from '../api/types.js';
import { Action } from '../ui/action.js';
import type { FormValues } from '../ui/form.js';
import { count, plural } from '../ui/format.js';
import { Card, Page } from '../ui/page.js';
import { ZONE } from '../ui/zone.js';
import { Options } from './import-options.js';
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
  const picker = useRef<HTMLInputElement>(null);

  useEffect(() => {
    setChecked(undefined);
    if (!file) return;
    const query = {
      ...options,
      paid_status: options.paid_status?.split(',').map((word) => word.trim()),
      map: Object.entries(fields).map((pair) => pair.join('=')),
    };
    const superseded = new AbortController();
    void send(file, { ...query, dry_run: 'true' }, setProgress, superseded.signal)
      .then(
        (report) => ({ report }),
        ({ message }: Error) => ({ error: message }),
      )
      .then((answer) => superseded.signal.aborted || setChecked({ file, query, ...answer }));
    return () => superseded.abort();
  }, [file, options, fields]);

  const choose = ({ currentTarget: input }: JSX.TargetedEvent<HTMLInputElement>): void => {
    const chosen = input.files?.[0];
    if (!chosen) return;
    if (chosen.name !== file?.name) setFields({});
    setFile(chosen);
    // A browser reports no change if the input still holds a file of that name, however it was mended meanwhile.
    input.value = '';
  };
  const report = checked?.report;
  const run = async (): Promise<string> => {
    const result = await send(checked!.file, checked!.query, setProgress);
    setChecked({ ...checked!, report: result });
    if (result.error_count > 0) throw new Error('The file has errors, so nothing was imported');
    const skipped = result.skipped > 0 ? `, and skipped ${plural(result.skipped, 'row')}` : '';
    return `Imported ${plural(result.imported, 'payment')}${skipped}`;
  };
  const importButton = report?.dry_run && report.error_count === 0 && report.imported > 0 && (
    <Action
      label="Import"
      kind="primary"
      ask={`Import ${plural(report.imported, 'payment')} from ${file?.name}?`}
      run={run}
    >
      <p>They are recorded, and nobody is charged. A payment cannot be deleted.</p>
      {report.skipped > 0 && <p>{plural(report.skipped, 'row')} will be skipped.</p>}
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
        <p>
          <input
            ref={picker}
            hidden
            aria-label="CSV file"
            type="file"
            accept=".csv,.tsv,.txt"
            onChange={choose}
          />
          <button type="button" onClick={() => picker.current!.click()}>
            Choose a file
          </button>{' '}
          <bdi>{file?.name}</bdi>
        </p>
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
    // A browser refuses to read a file that was saved again, and an upload of it would fail like a lost connection.
    await file
      .slice(0, 1)
      .arrayBuffer()
      .catch(() => {
        throw new Error(`${file.name} has changed since it was chosen. Choose it again`);
      });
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
