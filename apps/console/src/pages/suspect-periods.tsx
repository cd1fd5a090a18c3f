import type { JSX } from 'preact';
import { change, path } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { List, SuspectPeriod, SystemStatus } from '../api/types.js';
import { Action } from '../ui/action.js';
import { time } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Facts } from '../ui/page.js';
import { Table } from '../ui/table.js';

const CAUSES: Record<SuspectPeriod['cause'], string> = {
  mysql_went_back: 'MySQL lost commits, or may have',
  redis_lost_data: 'Redis lost data',
  webhooks_lost: 'Webhooks were lost',
};

export function SuspectPeriods(): JSX.Element {
  const since = useGet<SystemStatus>('/admin/status').data?.kept_commits?.since;
  const reach = since && (
    <span class="muted">Redis can put back what MySQL has stored since {time(since)}</span>
  );
  return (
    <Card title="Suspect periods" actions={reach}>
      <Loaded query={useGet<List<SuspectPeriod>>('/admin/suspect-periods')}>
        {({ data }) => (
          <Table
            rows={data}
            rowKey={({ id }) => id}
            columns={[
              ['From', ({ from }) => time(from), 'time'],
              ['To', ({ to }) => time(to), 'time'],
              ['Cause', ({ cause }) => CAUSES[cause]],
              ['Account', ({ provider }) => provider],
              ['To do', ({ to_do, closed_at }) => to_do ?? `Nothing: closed on ${time(closed_at)}`, 'wide'],
              ['Actions', (period) => !period.closed_at && <Close {...period} />, 'buttons'],
            ]}
            empty={['No suspect periods', 'Neither MySQL nor Redis is known to have lost anything.']}
          />
        )}
      </Loaded>
    </Card>
  );
}

function Close({ id, from, to, provider, to_do }: SuspectPeriod): JSX.Element {
  const close = (): Promise<string> =>
    change('POST', path`/admin/suspect-periods/${id}/close`).then(() => 'Closed the period');
  return (
    <Action label="Close" kind="danger" ask="Close this suspect period?" run={close}>
      <Facts
        of={[
          ['From', time(from)],
          ['To', time(to)],
          ['Account', provider],
          ['To do', to_do],
        ]}
      />
      <p>Close it only once that is done. Closing repairs nothing, and cannot be undone.</p>
    </Action>
  );
}
