import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { Link } from 'wouter-preact';
import { call, path } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { Endpoint, List } from '../api/types.js';
import { Action, Dialog, Field, type FormValues } from '../ui/action.js';
import { count } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Code, Page, Status } from '../ui/page.js';
import { Table } from '../ui/table.js';

const PENDING_COUNTED = 1000;

export function endpointState({ status, failing_since }: Endpoint): string {
  return status === 'enabled' && failing_since ? 'failing' : status;
}

export function pendingOf({ pending }: Endpoint): string {
  return count(pending) + (pending >= PENDING_COUNTED ? '+' : '');
}

export function EndpointsPage(): JSX.Element {
  const [secret, setSecret] = useState('');
  const add = async (form: FormValues): Promise<string> => {
    setSecret((await call<{ secret: string }>('POST', '/admin/endpoints', endpointFrom(form))).secret);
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
                ['URL', ({ id, url }) => <Link href={path`/endpoints/${id}`}>{url}</Link>],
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
      {secret && <NewSecret secret={secret} onClose={() => setSecret('')} />}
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
        <input name="event_types" required defaultValue={of?.event_types.join(', ') ?? 'payment.*'} />
      </Field>
      <Field label="Description (optional)">
        <input name="description" defaultValue={of?.description ?? ''} />
      </Field>
    </>
  );
}

export function endpointFrom({ url, event_types, description }: FormValues): object {
  return { url, event_types: event_types.split(/[\s,]+/).filter(Boolean), description };
}

export function NewSecret({ secret, onClose }: { secret: string; onClose: () => void }): JSX.Element {
  return (
    <Dialog title="Copy the signing secret" onClose={onClose}>
      <p>The receiver verifies deliveries with it. It is not shown again.</p>
      <Code label="Secret" text={secret} />
      <div class="actions">
        <button class="primary" onClick={onClose}>
          Done
        </button>
      </div>
    </Dialog>
  );
}
