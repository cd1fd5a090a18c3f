import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { withQuery } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { Account, List } from '../api/types.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Page, Status } from '../ui/page.js';
import { Table } from '../ui/table.js';
import { Net } from './net.js';

export function AccountsPage(): JSX.Element {
  return (
    <Page title="Accounts" lead="The providers that payments go through, and all that has moved in each.">
      <Card title="Providers">
        <Loaded query={useGet<List<Account>>('/admin/providers')}>
          {({ data }) => (
            <Table
              rows={data}
              rowKey={({ name }) => name}
              columns={[
                [
                  'Account',
                  ({ name }) => <Link href={withQuery('/movements', { provider: name })}>{name}</Link>,
                ],
                [
                  'Mode',
                  ({ livemode }) =>
                    livemode === null ? null : <Status is={livemode ? 'live' : 'test_mode'} />,
                ],
                ['Can', ({ operations }) => ['charge', ...operations].join(', ')],
                ['Checkouts', ({ checkouts }) => checkouts.join(', ') || null],
              ]}
              empty={['No providers', 'Add one with PAYBELT_PROVIDER_<NAME>.']}
            />
          )}
        </Loaded>
      </Card>
      <Net filter={{}} byAccount />
    </Page>
  );
}
