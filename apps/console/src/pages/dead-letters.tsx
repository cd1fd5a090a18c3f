import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { call, path, withQuery } from '../api/http.js';
import { useGet, useQueues } from '../api/queries.js';
import type { Cause, DeadLetter, List, Queue } from '../api/types.js';
import { Action } from '../ui/action.js';
import { count, plural, time } from '../ui/format.js';
import { Empty, Loaded } from '../ui/loaded.js';
import { Card, Code, Page } from '../ui/page.js';
import { PagedTable } from '../ui/table.js';

type Choice = { ids: string[] } | { cause: string } | { all: true };

export function DeadLettersPage(): JSX.Element {
  return (
    <Page
      title="Dead letters"
      lead="Messages that could not be handled. They stay until you replay or discard them."
    >
      <Loaded query={useQueues()}>
        {({ data }) => {
          const troubled = data.filter(({ dead }) => dead > 0);
          if (troubled.length > 0) return troubled.map((queue) => <Causes key={queue.queue} {...queue} />);
          return (
            <div class="card">
              <Empty title="No dead letters" hint="Every message was handled, or is still being tried." />
            </div>
          );
        }}
      </Loaded>
    </Page>
  );
}

function Causes({ queue, dead }: Queue): JSX.Element {
  const causes = useGet<List<Cause>>(path`/admin/queues/${queue}/causes`);
  return (
    <Card
      title={`${queue} · ${plural(dead, 'dead letter')}`}
      actions={<Choices queue={queue} choice={{ all: true }} size={dead} scope=" all" />}
    >
      <Loaded query={causes}>
        {({ data }) => data.map((cause) => <Group key={cause.cause} queue={queue} {...cause} />)}
      </Loaded>
    </Card>
  );
}

function Group({ queue, cause, label, count: size }: Cause & { queue: string }): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  return (
    <details class="group" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        <span class="badge bad">{count(size)}</span> {label}
      </summary>
      {isOpen && (
        <>
          <div class="actions">
            <Choices queue={queue} choice={{ cause }} size={size} scope=" this group" />
          </div>
          <PagedTable<DeadLetter>
            url={withQuery(path`/admin/queues/${queue}/dead-letters`, { cause, limit: '20' })}
            rowKey={({ id }) => id}
            columns={[
              ['Failed', ({ failed_at }) => time(failed_at), 'time'],
              ['Message', (letter) => <Letter {...letter} />],
              ['Attempts', ({ attempts }) => attempts, 'number'],
              ['Actions', ({ id }) => <Choices queue={queue} choice={{ ids: [id] }} size={1} />, 'buttons'],
            ]}
            empty={['None are left']}
          />
        </>
      )}
    </details>
  );
}

function Letter({ id, error, preview, bytes }: DeadLetter): JSX.Element {
  return (
    <details>
      <summary class="mono">{id}</summary>
      <p class="muted">Payload, {plural(bytes, 'byte')}</p>
      <Code label="Payload" text={preview} />
      <p class="muted">Error</p>
      <Code
        label="Error"
        text={error.stack?.includes(error.message) ? error.stack : `${error.message}\n${error.stack ?? ''}`}
      />
    </details>
  );
}

interface ChoicesProps {
  queue: string;
  choice: Choice;
  size: number;
  scope?: string;
}

function Choices({ queue, choice, size, scope = '' }: ChoicesProps): JSX.Element {
  const letters = plural(size, 'dead letter');
  const act = (verb: string, done: string) => async () => {
    const url = path`/admin/queues/${queue}/dead-letters/${verb}`;
    return `${done} ${plural((await call<{ count: number }>('POST', url, choice)).count, 'dead letter')}`;
  };
  return (
    <>
      <Action label={`Replay${scope}`} ask={scope && `Replay ${letters}?`} run={act('replay', 'Replayed')}>
        <p>They go back to {queue} with all their attempts.</p>
      </Action>
      <Action
        label={`Discard${scope}`}
        kind="danger"
        ask={`Discard ${letters}?`}
        run={act('discard', 'Discarded')}
      >
        <p>This cannot be undone. A discarded payment is never stored.</p>
      </Action>
    </>
  );
}
