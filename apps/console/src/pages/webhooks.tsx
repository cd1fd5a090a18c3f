import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { change, download, path, withQuery } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { List, Source, Webhook, WebhookReplay, WholeWebhook } from '../api/types.js';
import { Action, type Outcome, warning } from '../ui/action.js';
import { useAddress } from '../ui/address.js';
import { AddressForm, Choices, Field, type FormValues } from '../ui/form.js';
import { count, indented, time } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Code, Facts, Page, Status } from '../ui/page.js';
import { PagedTable, Table } from '../ui/table.js';

/** Type and delivery id can be searched only within a source. */
function withinSource({ source, event_type, delivery_id }: FormValues): FormValues {
  return source ? { source, event_type, delivery_id } : { source: '', event_type: '', delivery_id: '' };
}

export function WebhooksPage(): JSX.Element {
  const sources = useGet<List<Source>>('/admin/webhooks/sources');
  const filter = withinSource(useAddress()[0]);
  return (
    <Page title="Webhooks in" lead="What providers have sent, verified and stored once.">
      <Card title="Sources">
        <Loaded query={sources}>
          {({ data }) => (
            <Table
              rows={data}
              rowKey={({ name }) => name}
              columns={[
                ['Source', ({ name }) => <strong>{name}</strong>],
                ['Signature', ({ scheme }) => scheme],
                ['Path', (source) => source.path, 'mono'],
                ['Last received', ({ last_received_at }) => time(last_received_at), 'time'],
              ]}
              empty={['No sources', 'Add one with WEBHOOK_SOURCE_<NAME>=scheme:secret.']}
            />
          )}
        </Loaded>
      </Card>
      <Card title="Received">
        <AddressForm adjust={withinSource}>
          <Field label="Source">
            <select name="source">
              <Choices of={sources.data?.data.map(({ name }) => name) ?? []} chosen={filter.source} />
            </select>
          </Field>
          <Field label="Type">
            <input
              name="event_type"
              disabled={!filter.source}
              placeholder={filter.source ? 'Any' : 'Choose a source'}
            />
          </Field>
          <Field label="Delivery id">
            <input
              name="delivery_id"
              disabled={!filter.source}
              placeholder={filter.source ? 'Any' : 'Choose a source'}
            />
          </Field>
        </AddressForm>
        <PagedTable<Webhook>
          url={withQuery('/admin/webhooks/deliveries', filter)}
          rowKey={({ id }) => id}
          columns={[
            [
              'Delivery id',
              ({ id, delivery_id }) => <Link href={path`/webhooks/${id}`}>{delivery_id}</Link>,
              'mono',
            ],
            ['Source', ({ source }) => source],
            ['Type', ({ event_type }) => event_type],
            ['Bytes', ({ bytes }) => count(bytes), 'number'],
            ['Received', ({ received_at }) => time(received_at), 'time'],
          ]}
          empty={[filter.source ? 'Nothing fits these filters' : 'Nothing received']}
        />
      </Card>
    </Page>
  );
}

export function WebhookPage({ id }: { id: string }): JSX.Element {
  const url = path`/admin/webhooks/deliveries/${id}`;
  const query = useGet<WholeWebhook>(url, 60_000);
  const replay = async (): Promise<Outcome> => {
    const { queues } = await change<WebhookReplay>('POST', `${url}/replay`);
    return queues.length > 0
      ? `Sent again to ${queues.join(', ')}`
      : warning('Nothing was sent: no listener subscribes to this webhook');
  };
  const actions = (
    <>
      <Action
        label="Download body"
        run={() => download(`${url}/body`, `${id}.bin`).then(() => 'Saved the exact bytes')}
      />
      <Action label="Replay" run={replay} />
    </>
  );
  return (
    <Page
      title={query.data?.event_type ?? 'Webhook'}
      lead={<span class="mono">{id}</span>}
      back={['/webhooks', 'Webhooks in']}
      actions={query.data && !query.data.redacted_at && actions}
      badges={query.data?.redacted_at && <Status is="redacted" />}
    >
      <Loaded query={query}>
        {({ source, scheme, delivery_id, payment_id, received_at, query, headers, body, body_truncated }) => (
          <div class="split">
            <Card title={body_truncated ? 'Start of the body' : 'Body'}>
              <Code label="Text of the body" text={indented(body)} />
            </Card>
            <Card title="Details">
              <Facts
                of={[
                  ['Source', source],
                  ['Signature', scheme],
                  ['Delivery id', delivery_id],
                  ['Received', time(received_at)],
                  ['Query', query],
                  ['Payment', payment_id && <Link href={path`/payments/${payment_id}`}>{payment_id}</Link>],
                  ...Object.entries(headers as Record<string, string>),
                ]}
              />
            </Card>
          </div>
        )}
      </Loaded>
    </Page>
  );
}
