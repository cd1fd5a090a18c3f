import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { withQuery } from '../api/http.js';
import { useGet, useQueues } from '../api/queries.js';
import type { Endpoint, HistoryPoint, List, Payment } from '../api/types.js';
import { useAddress } from '../ui/address.js';
import { Chart } from '../ui/chart.js';
import { AddressForm, type FormValues } from '../ui/form.js';
import { compact, count, duration } from '../ui/format.js';
import { Loaded, useLastError } from '../ui/loaded.js';
import { Page } from '../ui/page.js';
import { endpointState } from './endpoints.js';

const REVIEWS_COUNTED = 100;
const ALL_QUEUES = '*';

const perSecond = (rate: number): string => `${rate < 10 ? Number(rate.toFixed(1)) : count(rate)} /s`;

const CHARTS = [
  { of: 'intake', title: 'Intake', colour: 'indigo', format: perSecond, formatTick: compact },
  { of: 'throughput', title: 'Throughput', colour: 'teal', format: perSecond, formatTick: compact },
  { of: 'backlog', title: 'Backlog', colour: 'amber', format: count, formatTick: compact },
  { of: 'oldest_age_ms', title: 'Oldest unfinished', colour: 'pink', format: duration, formatTick: duration },
] as const;

function withDefaults({ queue, period }: FormValues): FormValues {
  return { queue: queue || 'payments', period: period === 'day' ? 'day' : 'hour' };
}

export function OverviewPage(): JSX.Element {
  const { queue, period } = withDefaults(useAddress()[0]);
  const names = useQueues().data?.data.map((each) => each.queue) ?? [];
  const url = withQuery('/admin/status/history', { period, queue: queue === ALL_QUEUES ? '' : queue });
  const pickers = (
    <AddressForm class="actions" adjust={withDefaults}>
      <select name="queue" aria-label="Queue in the charts">
        {[...new Set([ALL_QUEUES, ...names, queue])].map((name) => (
          <option key={name} value={name}>
            {name === ALL_QUEUES ? 'All queues' : name}
          </option>
        ))}
      </select>
      <select name="period" aria-label="Period of the charts">
        <option value="hour">Last hour</option>
        <option value="day">Last 24 hours</option>
      </select>
    </AddressForm>
  );
  return (
    <Page title="Overview" lead="A gap in a chart means that no gateway could reach Redis." actions={pickers}>
      <Loaded query={useGet<List<HistoryPoint>>(url, period === 'day' ? 10_000 : 2000)}>
        {({ data }) => {
          const seconds = data.map(({ at }) => Date.parse(at) / 1000);
          return (
            <div class="charts">
              {CHARTS.map(({ of, ...chart }) => (
                <Chart key={of} data={[seconds, data.map((point) => point[of])]} {...chart} />
              ))}
            </div>
          );
        }}
      </Loaded>
      <Attention />
    </Page>
  );
}

function Attention(): JSX.Element {
  const queues = useQueues();
  const reviews = useGet<List<Payment>>(`/payments?status=needs_review&limit=${REVIEWS_COUNTED}`);
  const endpoints = useGet<List<Endpoint>>('/admin/endpoints');
  return (
    <div class="tiles">
      <Tile
        href="/dead-letters"
        label="Dead letters"
        value={queues.data?.data.reduce((sum, { dead }) => sum + dead, 0)}
        error={useLastError(queues)}
      />
      <Tile
        href="/review"
        label="Payments to review"
        value={reviews.data?.data.length}
        isMore={Boolean(reviews.data?.next_cursor)}
        error={useLastError(reviews)}
      />
      <Tile
        href="/endpoints"
        label="Endpoints failing or disabled"
        value={endpoints.data?.data.filter((endpoint) => endpointState(endpoint) !== 'enabled').length}
        error={useLastError(endpoints)}
      />
    </div>
  );
}

interface TileProps {
  href: string;
  label: string;
  value?: number;
  isMore?: boolean;
  error: Error | null;
}

function Tile({ href, label, value, isMore, error }: TileProps): JSX.Element {
  return (
    <Link href={href} class={`card tile ${error || value ? 'alarmed' : ''}`}>
      <span>{label}</span>
      {error ? (
        <span class="complaint">{error.message}</span>
      ) : (
        <span class="figure">{value === undefined ? '—' : count(value) + (isMore ? '+' : '')}</span>
      )}
    </Link>
  );
}
