import { CircleCheck, TriangleAlert } from 'lucide-preact';
import type { JSX } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import { Link } from 'wouter-preact';
import { useGet, useQueues } from '../api/queries.js';
import type { Endpoint, List, Payment, Queue } from '../api/types.js';
import { Chart } from '../ui/chart.js';
import { compact, count, duration, plural } from '../ui/format.js';
import { Loaded, useLastError } from '../ui/loaded.js';
import { Page, toneOf } from '../ui/page.js';
import { endpointState } from './endpoints.js';
import { type Sample, seriesOf } from './queue-history.js';
import { queueState } from './queues.js';

const REVIEWS_COUNTED = 100;

const perSecond = (rate: number): string => `${rate < 10 ? Number(rate.toFixed(1)) : count(rate)} /s`;

const CHARTS = [
  { of: 'intake', title: 'Intake', colour: 'indigo', format: perSecond, formatTick: compact },
  { of: 'throughput', title: 'Throughput', colour: 'teal', format: perSecond, formatTick: compact },
  { of: 'backlog', title: 'Backlog', colour: 'amber', format: count, formatTick: compact },
  { of: 'age', title: 'Oldest waiting', colour: 'pink', format: duration, formatTick: duration },
] as const;

export function OverviewPage({ history }: { history: Sample[] }): JSX.Element {
  const queues = useQueues();
  const names = queues.data?.data.map(({ queue }) => queue) ?? [];
  const [chosen, choose] = useState('payments');
  const shown = names.includes(chosen) ? chosen : '';
  const series = useMemo(() => seriesOf(history, shown), [history, shown]);
  const picker = (
    <select
      aria-label="Queue in the charts"
      value={shown}
      onChange={(event) => choose(event.currentTarget.value)}
    >
      <option value="">All queues</option>
      {names.map((name) => (
        <option key={name}>{name}</option>
      ))}
    </select>
  );
  return (
    <Page title="Overview" lead="Live, for up to five minutes back." actions={picker}>
      <Loaded query={queues}>
        {({ data }) => (
          <>
            {!queues.error && <Verdict queues={data} />}
            <div class="charts">
              {CHARTS.map(({ of, ...chart }) => (
                <Chart key={of} data={series[of]} {...chart} />
              ))}
            </div>
            <Attention dead={data.reduce((sum, { dead }) => sum + dead, 0)} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function Verdict({ queues }: { queues: Queue[] }): JSX.Element {
  const replicas = Math.max(0, ...queues.map(({ consumers }) => consumers.length));
  const say = (tone: string, headline: string, detail: string): JSX.Element => (
    <div class={`notice ${tone}`}>
      {tone === 'good' ? <CircleCheck size={18} /> : <TriangleAlert size={18} />}
      <p>
        <strong role="status">{headline}</strong> {detail}
      </p>
      <Link href="/queues">See the queues</Link>
    </div>
  );
  if (replicas === 0) return say('bad', 'No processor is running.', 'What is accepted waits in Redis.');
  for (const [state, headline] of [
    ['no_consumer', 'Nobody is consuming.'],
    ['behind', 'Falling behind.'],
    ['paused', 'Paused.'],
  ]) {
    const troubled = queues.filter((queue) => queueState(queue) === state);
    const details = troubled.map(
      ({ queue, waiting, oldest_age_ms: age }) =>
        `${queue} has ${count(waiting)} waiting${waiting > 0 ? `, the oldest for ${duration(age)}` : ''}.`,
    );
    if (troubled.length > 0) return say(toneOf(state), headline, details.join(' '));
  }
  return say('good', 'Keeping up.', `${plural(replicas, 'processor')} on ${plural(queues.length, 'queue')}.`);
}

function Attention({ dead }: { dead: number }): JSX.Element {
  const reviews = useGet<List<Payment>>(`/payments?status=needs_review&limit=${REVIEWS_COUNTED}`);
  const endpoints = useGet<List<Endpoint>>('/admin/endpoints');
  const unwell = endpoints.data?.data.filter((endpoint) => endpointState(endpoint) !== 'enabled').length;
  return (
    <div class="tiles">
      <Tile href="/dead-letters" label="Dead letters" value={dead} error={null} />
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
        value={unwell}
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
