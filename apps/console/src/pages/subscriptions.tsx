import type { JSX } from 'preact';
import { change, path } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { Count, List, Subscription } from '../api/types.js';
import { Action } from '../ui/action.js';
import { count, plural } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Status } from '../ui/page.js';
import { Table } from '../ui/table.js';

export function Subscriptions(): JSX.Element {
  return (
    <Card title="Subscriptions">
      <Loaded query={useGet<List<Subscription>>('/admin/subscriptions')}>
        {({ data }) => (
          <Table
            rows={data}
            rowKey={({ exchange, queue }) => `${exchange} ${queue}`}
            columns={[
              ['Queue', ({ queue }) => <strong>{queue}</strong>],
              ['Exchange', ({ exchange }) => exchange],
              ['Topics', ({ topics }) => topics.join(', '), 'mono'],
              ['State', (subscription) => <Status is={stateOf(subscription)} />],
              ['Waiting', ({ waiting }) => count(waiting), 'number'],
              [
                'Actions',
                (subscription) => <SubscriptionActions of={subscription} among={data} />,
                'buttons',
              ],
            ]}
            empty={['No subscriptions', 'A listener with an exchange makes one.']}
          />
        )}
      </Loaded>
    </Card>
  );
}

function stateOf({ full, consumers, plain }: Subscription): string {
  if (full) return 'full';
  if (plain) return 'plain_list';
  return consumers > 0 ? 'running' : 'no_consumer';
}

function SubscriptionActions({ of, among }: { of: Subscription; among: Subscription[] }): JSX.Element {
  const { exchange, queue, waiting, consumers, own, as_of } = of;
  const others = among
    .filter((each) => each.queue === queue && each.exchange !== exchange)
    .map((each) => each.exchange);
  if (own) return <span class="muted">Paybelt's own</span>;
  const url = path`/admin/subscriptions/${exchange}/${queue}`;
  const purge = async (): Promise<string> => {
    const { count: purged } = await change<Count>('POST', `${url}/purge`, { as_of });
    return `Deleted ${plural(purged, 'message')} of ${queue}`;
  };
  const unbind = (): Promise<string> =>
    change('DELETE', `${url}?purge=true`).then(() => `Unbound ${queue} from ${exchange}`);
  return (
    <>
      {waiting > 0 && (
        <Action
          label="Purge"
          kind="danger"
          ask={`Delete ${plural(waiting, 'waiting message')} of ${queue}?`}
          run={purge}
        >
          <p>
            Its listener will never get them. The subscription stays, and so do messages that have arrived
            since they were counted.
          </p>
        </Action>
      )}
      <Action label="Unbind" kind="danger" ask={`Unbind ${queue} from ${exchange}?`} run={unbind}>
        <p>
          {others.length > 0
            ? `It keeps what it holds, since it is also bound to ${others.join(', ')}.`
            : 'It gets no more events, and all that it holds is deleted.'}
        </p>
        {consumers > 0 && <p class="notice warn">Its listener is running, and will bind it again.</p>}
      </Action>
    </>
  );
}
