import type { JSX } from 'preact';
import { type Query, withQuery } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { List, Movement, MovementSum } from '../api/types.js';
import { money, sumOf } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card } from '../ui/page.js';
import { type Column, Table } from '../ui/table.js';

/** The column that each kind of movement counts in. A reversal is set against what it reverses. */
const HEADINGS: Record<Movement['kind'], string> = {
  payment: 'Received',
  payment_reversal: 'Received',
  refund: 'Refunds',
  refund_reversal: 'Refunds',
  dispute: 'Disputes',
  dispute_reversal: 'Disputes',
  fee: 'Fees',
};

export const MOVEMENT_KINDS = Object.keys(HEADINGS);

function total(sums: MovementSum[], currency: string | null): string {
  return money(sumOf(sums.map(({ amount }) => amount)), currency);
}

/** A row holds the sums of one currency, one for each kind. */
const AMOUNTS: Column<MovementSum[]>[] = [
  ...[...new Set(Object.values(HEADINGS))].map((heading): Column<MovementSum[]> => [
    heading,
    (sums) =>
      total(
        sums.filter(({ kind }) => HEADINGS[kind!] === heading),
        sums[0].currency,
      ),
    'number',
  ]),
  ['Net', (sums) => <strong>{total(sums, sums[0].currency)}</strong>, 'number'],
];

/** The sum of the movements that fit the filter, for each currency and, if wanted, each account. */
export function Net({ filter, byAccount }: { filter: Query; byAccount?: boolean }): JSX.Element {
  const url = withQuery('/admin/movements/sums', {
    ...filter,
    group_by: byAccount ? 'provider,kind' : 'kind',
  });
  const keyOf = ({ provider, currency }: MovementSum): string => [provider, currency].join();
  const account: Column<MovementSum[]> = ['Account', ([{ provider }]) => provider ?? 'No provider'];
  return (
    <Card title={byAccount ? 'Net by account' : 'Net by currency'}>
      <Loaded key={url} query={useGet<List<MovementSum>>(url)}>
        {({ data }) => (
          <Table
            rows={[...new Set(data.map(keyOf))].sort().map((key) => data.filter((sum) => keyOf(sum) === key))}
            rowKey={([sum]) => keyOf(sum)}
            columns={[
              ...(byAccount ? [account] : []),
              ['Currency', ([{ currency }]) => currency ?? 'Not given'],
              ...AMOUNTS,
            ]}
            empty={['No money has moved']}
          />
        )}
      </Loaded>
    </Card>
  );
}
