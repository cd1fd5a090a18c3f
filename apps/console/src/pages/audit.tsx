import type { JSX } from 'preact';
import type { AuditEntry } from '../api/types.js';
import { time } from '../ui/format.js';
import { Card, Page } from '../ui/page.js';
import { PagedTable } from '../ui/table.js';

export function AuditPage(): JSX.Element {
  return (
    <Page
      title="Audit"
      lead="Every change and export asked for through the console, the command line or the admin API."
    >
      <Card title="Newest first">
        <PagedTable<AuditEntry>
          url="/admin/audit"
          rowKey={({ id }) => id}
          columns={[
            ['When', ({ at }) => time(at), 'time'],
            ['Client', ({ client }) => client],
            ['Key', ({ operator }) => <code>{operator}</code>, 'time'],
            ['Request', Request, 'wide'],
            ['Outcome', Outcome],
          ]}
          empty={['No changes yet']}
        />
      </Card>
    </Page>
  );
}

function Request({ method, path, body }: AuditEntry): JSX.Element {
  return (
    <div class="mono">
      {method} {path}
      {body && body !== '{}' && <p class="muted">{body}</p>}
    </div>
  );
}

function Outcome({ status }: AuditEntry): JSX.Element {
  if (status === null) return <span class="badge warn">Unknown</span>;
  return <span class={`badge ${status < 300 ? 'good' : 'bad'}`}>{status}</span>;
}
