import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { change, path } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { Endpoint, EndpointWithSecret, List } from '../api/types.js';
import { Action } from '../ui/action.js';
import type { FormValues } from '../ui/form.js';
import { count } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Page, Status } from '../ui/page.js';
import { showSecret } from '../ui/secret.js';
import { Table } from '../ui/table.js';
import { EndpointFields, newEndpointFrom } from './endpoint-form.js';

const PENDING_COUNTED = 1000;

export function endpointState({ status, failing_since }: Endpoint): string {
  return status === 'enabled' && failing_since ? 'failing' : status;
}

export function pendingOf({ pending }: Endpoint): string {
  return count(pending) + (pending >= PENDING_COUNTED ? '+' : '');
}

export function EndpointsPage(): JSX.Element {
  const add = async (form: FormValues): Promise<string> => {
    showSecret((await change<EndpointWithSecret>('POST', '/admin/endpoints', newEndpointFrom(form))).secret);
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
      lead="Where events and forwarded webhooks are sent, and tried again until they arrive."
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
                ['Events', ({ event_types }) => event_types.join(', ') || null, 'mono'],
                ['Forwards', ({ webhook_topics }) => webhook_topics.join(', ') || null, 'mono'],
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
