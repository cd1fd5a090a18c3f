import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { change, path } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { Endpoint, EndpointWithSecret, List } from '../api/types.js';
import { Action } from '../ui/action.js';
import { Field, type FormValues } from '../ui/form.js';
import { count } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Page, Status } from '../ui/page.js';
import { showSecret } from '../ui/secret.js';
import { Table } from '../ui/table.js';

const PENDING_COUNTED = 1000;

export function endpointState({ status, failing_since }: Endpoint): string {
  return status === 'enabled' && failing_since ? 'failing' : status;
}

export function pendingOf({ pending }: Endpoint): string {
  return count(pending) + (pending >= PENDING_COUNTED ? '+' : '');
}

export function EndpointsPage(): JSX.Element {
  const add = async (form: FormValues): Promise<string> => {
    showSecret((await change<EndpointWithSecret>('POST', '/admin/endpoints', endpointFrom(form))).secret);
    return 'Added the endpoint';
  };
  const actions = (
    <Action label="Add endpoint" kind="primary" ask="Add an endpoint" run={add}>
      <EndpointFields />
    </Action>
  );
  return (
    <Page
      title="Webhooks out"
      lead="Where events are sent, and tried again until they arrive."
      actions={actions}
    >
      <Card title="Endpoints">
        <Loaded query={useGet<List<Endpoint>>('/admin/endpoints')}>
          {({ data }) => (
            <Table
              rows={data}
              rowKey={({ id }) => id}
              columns={[
                ['URL', ({ id, url }) => <Link href={path`/endpoints/${id}`}>{url}</Link>, 'wide'],
                ['State', (endpoint) => <Status is={endpointState(endpoint)} />],
                ['Events', ({ event_types }) => event_types.join(', '), 'mono'],
                ['Description', ({ description }) => description],
                ['Pending', pendingOf, 'number'],
              ]}
              empty={['No endpoints', 'Add one to be told when a payment changes.']}
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}

export function EndpointFields({ of }: { of?: Endpoint }): JSX.Element {
  return (
    <>
      <Field label="URL">
        <input
          name="url"
          type="url"
          required
          defaultValue={of?.url}
          placeholder="https://example.com/hooks"
        />
      </Field>
      <Field label="Event types, separated by commas">
        <input
          name="event_types"
          required
          defaultValue={of?.event_types.join(', ') ?? 'payment.*, refund.*'}
        />
      </Field>
      <Field
        label={
          of?.header_names.length ? 'Headers (leave empty to keep them)' : 'Headers, one a line (optional)'
        }
      >
        <textarea name="headers" rows={2} placeholder="Authorization: Basic …" />
      </Field>
      <Field label="Description (optional)">
        <input name="description" defaultValue={of?.description ?? ''} />
      </Field>
    </>
  );
}

export function endpointFrom({ url, event_types, description, headers }: FormValues): object {
  const lines = headers
    .split('\n')
    .map((line) => line.split(/:(.*)/).map((part) => part.trim()))
    .filter(([name]) => name);
  return {
    url,
    event_types: event_types.split(/[\s,]+/).filter(Boolean),
    description,
    ...(headers && { headers: Object.fromEntries(lines.map(([name, value = '']) => [name, value])) }),
  };
}
