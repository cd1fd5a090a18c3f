import type { JSX } from 'preact';
import { change, get, path, withQuery } from '../api/http.js';
import { useGet, useQueues } from '../api/queries.js';
import type { Cause, Causes, Count, DeadLetter, List } from '../api/types.js';
import { Action, type Outcome, warning } from '../ui/action.js';
import { useAddress } from '../ui/address.js';
import { count, plural, time } from '../ui/format.js';
import { Empty, Loaded } from '../ui/loaded.js';
import { Card, Code, Page } from '../ui/page.js';
import { PagedTable } from '../ui/table.js';
import { toast } from '../ui/toast.js';

/** `as_of` came with the count that the operator sees, and leaves out every letter that arrived since. */
type Choice = { ids: string[] } | { cause: string; as_of: string } | { all: true; as_of: string };

/** How many of the newest letters of a replay are watched, and the pauses between the looks at them. */
const WATCHED = '50';
const WATCH_PAUSES_MS = [300, 700, 1000, 2000, 4000, 8000, 15_000, 30_000];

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
  const url = path`/admin/queues/${queue}/dead-letters`;
  const report = (done: number, text: string, tone: 'good' | 'info'): Outcome =>
    done === size ? { text, tone } : warning(`${text} (${count(size)} were shown)`);
  const replay = async (): Promise<Outcome> => {
    const cause = 'cause' in choice ? choice.cause : undefined;
    const before = await newestLetters(url, cause);
    const answer = await change<Count>('POST', `${url}/replay`, choice);
    void warnIfFailedAgain(url, 'ids' in choice ? choice.ids : before.map(({ id }) => id), before);
    return report(
      answer.count,
      `Put ${plural(answer.count, 'dead letter')} back on the queue, to be tried again`,
      'info',
    );
  };
  const discard = async (): Promise<Outcome> => {
    const answer = await change<Count>('POST', `${url}/discard`, choice);
    return report(answer.count, `Discarded ${plural(answer.count, 'dead letter')}`, 'good');
  };
  return (
    <>
      <Action label={`Replay${scope}`} ask={scope && `Replay ${letters}?`} run={replay}>
        {about && <p class="mono">{about}</p>}
        <p>They go back to their queue with all their attempts.</p>
      </Action>
      <Action label={`Discard${scope}`} kind="danger" ask={`Discard ${letters}?`} run={discard}>
        {about && <p class="mono">{about}</p>}
        <p>This cannot be undone. A discarded payment is never stored.</p>
      </Action>
    </>
  );
}

async function newestLetters(url: string, cause?: string): Promise<DeadLetter[]> {
  return (await get<List<DeadLetter>>(withQuery(url, { cause, limit: WATCHED }))).data;
}

/** A letter that fails again keeps its id, and returns with a later time. The list then looks as it did before. */
async function warnIfFailedAgain(url: string, ids: string[], before: DeadLetter[]): Promise<void> {
  const latest = before[0]?.failed_at ?? '';
  for (const pauseMs of WATCH_PAUSES_MS) {
    await new Promise((resolve) => setTimeout(resolve, pauseMs));
    const letters = await newestLetters(url).catch(() => []);
    const again = letters.find(({ id, failed_at }) => ids.includes(id) && failed_at > latest);
    if (again)
      return toast(`A replayed letter has failed again: ${again.error.message.slice(0, 200)}`, 'bad');
  }
}
