import type { JSX } from 'preact';
import { path } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { Payout } from '../api/types.js';
import { money, time, words } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Facts, Page } from '../ui/page.js';
import { PagedTable } from '../ui/table.js';
import { MovementList, PayoutLink } from './movements.js';

const isZero = (amount: string): boolean => !/[1-9]/.test(amount);

export function PayoutsPage(): JSX.Element {
  return (
    <Page title="Payouts" lead="What the providers paid to the bank, and whether the movements explain it.">
      <Card title="Newest first">
        <PagedTable<Payout>
          url="/admin/payouts"
          rowKey={({ provider, id }) => `${provider} ${id}`}
          columns={[
            ['Payout', ({ id }) => <PayoutLink id={id} />, 'time'],
            ['Arrived', ({ arrived_at }) => time(arrived_at), 'time'],
            ['Account', ({ provider }) => provider],
            ['Amount', ({ amount, currency }) => money(amount, currency), 'number'],
            ['Unexplained', Unexplained, 'number'],
          ]}
          empty={['No payouts']}
        />
      </Card>
    </Page>
  );
}

export function PayoutPage({ id }: { id: string }): JSX.Element {
  const query = useGet<Payout>(path`/admin/payouts/${id}`);
  return (
    <Page
      title={query.data ? `Payout of ${money(query.data.amount, query.data.currency)}` : 'Payout'}
      lead={<span class="mono">{id}</span>}
      back={['/payouts', 'Payouts']}
    >
      <Loaded query={query}>
        {(payout) => (
          <>
            <Card title="Details">
              <Facts
                of={[
                  ['Arrived', time(payout.arrived_at)],
                  ['Account', payout.provider],
                  ...Object.entries(payout.sums)
                    .filter(([, amount]) => !isZero(amount))
                    .map(([kind, amount]): [string, string] => [words(kind), money(amount, payout.currency)]),
                  ['Unexplained', <Unexplained {...payout} />],
                ]}
              />
            </Card>
            <MovementList filter={{ payout: id }} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Unexplained({ unexplained, currency }: Payout): JSX.Element {
  return isZero(unexplained) ? <>Nothing</> : <span class="badge warn">{money(unexplained, currency)}</span>;
}
