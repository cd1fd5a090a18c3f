import type { JSX } from 'preact';
import { withQuery } from '../api/http.js';
import type { AuditEntry } from '../api/types.js';
import { useAddress } from '../ui/address.js';
import { AddressForm, TextFilters } from '../ui/form.js';
import { money, time, words } from '../ui/format.js';
import { Card, Page } from '../ui/page.js';
import { joinNotes } from '../ui/reasons.js';
import { PagedTable } from '../ui/table.js';
import { PaymentLink } from './payment-facts.js';

export function AuditPage(): JSX.Element {
  const [{ client }] = useAddress();
  return (
    <Page title="Audit" lead="Who captured, canceled or refunded, and every admin change and export.">
      <Card title="Newest first">
        <AddressForm>
          <TextFilters of={{ client: 'Client' }} />
        </AddressForm>
        <PagedTable<AuditEntry>
          url={withQuery('/admin/audit', { client })}
          rowKey={({ id }) => id}
          columns={[
            ['When', ({ at }) => time(at), 'time'],
            ['Client', ({ client }) => client],
            ['Key', ({ operator }) => <code>{operator}</code>, 'time'],
            ['Request', Request, 'wide'],
            ['Outcome', Outcome],
          ]}
          empty={[client ? 'Nothing by this client' : 'No changes yet']}
        />
      </Card>
    </Page>
  );
}

function Request({ method, path, body, details }: AuditEntry): JSX.Element {
  const [before, payment, after] = path.split(/(pay_[0-9a-f]{40})/);
  const notes = Object.entries(details ?? {}).map(([name, value]) => {
    if (typeof value === 'boolean') return value && words(name);
    return `${words(name)}: ${name === 'amount' ? money(String(value)) : String(value)}`;
  });
  return (
    <>
      <div class="mono">
        {method} {before}
        {payment && <PaymentLink id={payment} />}
        {after}
        {body && body !== '{}' && <p class="muted">{body}</p>}
      </div>
      <p>{joinNotes(notes)}</p>
    </>
  );
}

function Outcome({ status }: AuditEntry): JSX.Element {
  if (status === null) return <span class="badge warn">Unknown</span>;
  return <span class={`badge ${status < 300 ? 'good' : 'bad'}`}>{status}</span>;
}
