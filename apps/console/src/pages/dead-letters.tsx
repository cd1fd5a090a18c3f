import type { JSX } from 'preact';
import { change, path, withQuery } from '../api/http.js';
import { useGet, useQueues } from '../api/queries.js';
import type { Cause, Causes, Count, DeadLetter } from '../api/types.js';
import { Action, type Outcome, warning } from '../ui/action.js';
import { useAddress } from '../ui/address.js';
import { count, plural, time } from '../ui/format.js';
import { Empty, Loaded } from '../ui/loaded.js';
import { Card, Code, Page } from '../ui/page.js';
import { PagedTable } from '../ui/table.js';

/** `as_of` came with the count that the operator sees, and leaves out every letter that arrived since. */
type Choice = { ids: string[] } | { cause: string; as_of: string } | { all: true; as_of: string };

export function DeadLettersPage(): JSX.Element {
  return (
    <Page
      title="Dead letters"
      lead="Messages that could not be handled. They stay until you replay or discard them."
    >
      <Loaded query={useQueues()}>
        {({ data }) => {
          const troubled = data.filter(({ dead }) => dead > 0);
          if (troubled.length > 0)
            return troubled.map(({ queue }) => <QueueLetters key={queue} queue={queue} />);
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

function QueueLetters({ queue }: { queue: string }): JSX.Element {
  return (
    <Loaded query={useGet<Causes>(path`/admin/queues/${queue}/causes`, 2000)}>
      {({ data, dead, total_causes, as_of }) => (
        <Card
          title={`${queue} · ${plural(dead, 'dead letter')}`}
          actions={<Choices queue={queue} choice={{ all: true, as_of }} size={dead} scope=" all" />}
        >
          {data.map((cause) => (
            <Group key={cause.cause} queue={queue} asOf={as_of} {...cause} />
          ))}
          {total_causes > data.length && (
            <footer class="actions muted">
              These are the {data.length} largest groups of {count(total_causes)} or more.
            </footer>
          )}
        </Card>
      )}
    </Loaded>
  );
}

function Group({
  queue,
  asOf,
  cause,
  label,
  label_cut,
  count: size,
}: Cause & { queue: string; asOf: string }): JSX.Element {
  // The address counts the loaded pages of each open group.
  const param = `${queue}.${cause}`;
  const [params, update] = useAddress();
  const isOpen = param in params;
  const title = label + (label_cut ? '…' : '');
  const toggle = (event: Event): void => {
    event.preventDefault();
    update({ [param]: isOpen ? '' : '1' }, true);
  };
  return (
    <details class="group" open={isOpen}>
      <summary onClick={toggle}>
        <span class="badge bad">{count(size)}</span> {title}
      </summary>
      {isOpen && (
        <>
          <div class="actions">
            <Choices
              queue={queue}
              choice={{ cause, as_of: asOf }}
              size={size}
              scope=" this group"
              about={title}
            />
          </div>
          <PagedTable<DeadLetter>
            url={withQuery(path`/admin/queues/${queue}/dead-letters`, { cause, limit: '20' })}
            param={param}
            rowKey={({ id }) => id}
            columns={[
              ['Failed', ({ failed_at }) => time(failed_at), 'time'],
              ['Message', (letter) => <Letter {...letter} />, 'wide'],
              ['Attempts', ({ attempts }) => attempts, 'number'],
              [
                'Actions',
                ({ id }) => <Choices queue={queue} choice={{ ids: [id] }} size={1} about={id} />,
                'buttons',
              ],
            ]}
            empty={['None are left']}
          />
        </>
      )}
    </details>
  );
}

function Letter({ id, error, preview, preview_cut, payload_lost, bytes }: DeadLetter): JSX.Element {
  const size = plural(bytes, 'byte');
  return (
    <details>
      <summary class="mono">{id}</summary>
      <p class="muted">
        {preview_cut ? `The start of the payload, which has ${size}` : `Payload, ${size}`}
        {payload_lost && '. The rest was too large to keep, so it cannot be replayed.'}
      </p>
      <Code label="Payload" text={preview + (preview_cut ? '…' : '')} />
      <p class="muted">{error.cut ? 'The start of the error' : 'Error'}</p>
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
  about?: string;
}

function Choices({ queue, choice, size, scope = '', about }: ChoicesProps): JSX.Element {
  const letters = `${plural(size, 'dead letter')} of ${queue}`;
  const act = (verb: string, done: string) => async (): Promise<Outcome> => {
    const answer = await change<Count>('POST', path`/admin/queues/${queue}/dead-letters/${verb}`, choice);
    const text = `${done} ${plural(answer.count, 'dead letter')}`;
    return answer.count === size ? text : warning(`${text} of the ${count(size)} that were shown`);
  };
  return (
    <>
      <Action label={`Replay${scope}`} ask={scope && `Replay ${letters}?`} run={act('replay', 'Replayed')}>
        {about && <p class="mono">{about}</p>}
        <p>They go back to their queue with all their attempts.</p>
      </Action>
      <Action
        label={`Discard${scope}`}
        kind="danger"
        ask={`Discard ${letters}?`}
        run={act('discard', 'Discarded')}
      >
        {about && <p class="mono">{about}</p>}
        <p>This cannot be undone. A discarded payment is never stored.</p>
      </Action>
    </>
  );
}
