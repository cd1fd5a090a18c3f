import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { change, path } from '../api/http.js';
import { useQueues } from '../api/queries.js';
import type { Queue } from '../api/types.js';
import { Action } from '../ui/action.js';
import { count, duration } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Page, Status } from '../ui/page.js';
import { type Column, Table } from '../ui/table.js';
import { Subscriptions } from './subscriptions.js';

const rank = ({ queue }: Queue): number => (queue === 'payments' ? 0 : 1);

const COLUMNS: Column<Queue>[] = [
  ['Queue', ({ queue }) => <strong>{queue}</strong>],
  ['State', ({ state }) => <Status is={state} />],
  ['Waiting', ({ waiting }) => count(waiting), 'number'],
  ['Active', ({ active }) => count(active), 'number'],
  [
    'Oldest',
    ({ waiting, active, oldest_age_ms }) => (waiting + active > 0 ? duration(oldest_age_ms) : null),
    'number',
  ],
  ['Delayed', ({ delayed }) => count(delayed), 'number'],
  ['Done', ({ completed }) => count(completed), 'number'],
  ['Dead', ({ dead }) => (dead > 0 ? <Link href="/dead-letters">{count(dead)}</Link> : 0), 'number'],
  ['Consumers', ({ consumers }) => consumers.filter(({ frozen }) => !frozen).length, 'number'],
  ['Actions', (queue) => <PauseOrResume {...queue} />, 'buttons'],
];

export function QueuesPage(): JSX.Element {
  return (
    <Page title="Queues" lead="A paused queue still accepts messages, and hands out none.">
      <Loaded query={useQueues()}>
        {({ data }) => (
          <>
            <Card title="All queues">
              <Table
                rows={data.toSorted((a, b) => rank(a) - rank(b))}
                columns={COLUMNS}
                rowKey={({ queue }) => queue}
                empty={['No queues yet', 'They appear when a processor starts.']}
              />
            </Card>
            <Subscriptions />
            <Consumers queues={data} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

function PauseOrResume({ queue, paused }: Queue): JSX.Element {
  const post = (verb: string, outcome: string) => () =>
    change('POST', path`/admin/queues/${queue}/${verb}`).then(() => `${queue} ${outcome}`);
  return paused ? (
    <Action label="Resume" kind="primary" run={post('resume', 'is no longer paused')} />
  ) : (
    <Action label="Pause" ask={`Pause ${queue}?`} run={post('pause', 'is paused')}>
      <p>Running messages finish. New ones wait in Redis until you resume.</p>
    </Action>
  );
}

function Consumers({ queues }: { queues: Queue[] }): JSX.Element {
  const jobs = queues.flatMap(({ queue, consumers }) => consumers.map((each) => ({ ...each, queue })));
  const rows = [...new Set(jobs.map(({ id }) => id))].sort().map((id) => jobs.filter((job) => job.id === id));
  return (
    <Card title="Consumers">
      <Table
        rows={rows}
        rowKey={([{ id }]) => id}
        columns={[
          ['Host, process and instance', ([{ id }]) => id, 'mono'],
          ['State', ([{ frozen }]) => <Status is={frozen ? 'frozen' : 'running'} />],
          ['Queues', (own) => own.map(({ queue }) => queue).join(', '), 'wide'],
          ['Active', (own) => count(own.reduce((sum, { active }) => sum + active, 0)), 'number'],
        ]}
        empty={['No processor is running', 'Start one with "paybelt processor".']}
      />
    </Card>
  );
}
