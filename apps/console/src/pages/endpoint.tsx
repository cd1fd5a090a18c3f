import { DateTime } from 'luxon';
import type { JSX } from 'preact';
import { Link, useLocation } from 'wouter-preact';
import { change, path, withQuery } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { Attempt, Delivery, Endpoint, EndpointWithSecret, Replay } from '../api/types.js';
import { Action, type Outcome, type Run, warning } from '../ui/action.js';
import { useAddress } from '../ui/address.js';
import { Field } from '../ui/form.js';
import { duration, plural, time, words } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Facts, Page, Status } from '../ui/page.js';
import { explain } from '../ui/reasons.js';
import { showSecret } from '../ui/secret.js';
import { type Column, PagedTable } from '../ui/table.js';
import { ZONE } from '../ui/zone.js';
import { changesFrom, EndpointFields } from './endpoint-form.js';
import { endpointState, pendingOf } from './endpoints.js';

const DISABLED_BECAUSE = {
  gone: 'It answered 410 Gone',
  failing: 'Its calls have failed for days',
  operator: 'An operator disabled it',
};

export function answerOf({ status_code, error }: Attempt): string {
  return status_code === null ? (explain(error) ?? 'No answer') : `HTTP ${status_code}`;
}

async function replay(url: string, which: object): Promise<Outcome> {
  const { count, more, paused_until } = await change<Replay>('POST', `${url}/replay`, which);
  if (count === 0 && !more) return warning('There was nothing to send');
  const queued = `Queued ${plural(count, 'event')}${more ? ', and looking for more' : ''}`;
  return paused_until
    ? warning(`${queued}. The receiver asked for a pause until ${time(paused_until)}`)
    : queued;
}

export function EndpointPage({ id }: { id: string }): JSX.Element {
  const url = path`/admin/endpoints/${id}`;
  const query = useGet<Endpoint>(url);
  return (
    <Page
      title={query.data ? new URL(query.data.url).host : 'Endpoint'}
      lead={<span class="mono">{id}</span>}
      back={['/endpoints', 'Webhooks out']}
      actions={query.data && <SendingActions url={url} endpoint={query.data} />}
    >
      <Loaded query={query}>
        {(endpoint) => (
          <>
            <Card title="Details" actions={<SettingActions url={url} endpoint={endpoint} />}>
              <Facts
                of={[
                  ['State', <Status is={endpointState(endpoint)} />],
                  [
                    'Disabled because',
                    endpoint.disabled_reason && DISABLED_BECAUSE[endpoint.disabled_reason],
                  ],
                  ['Paused until', endpoint.paused_until && time(endpoint.paused_until)],
                  ['Failing since', endpoint.failing_since && time(endpoint.failing_since)],
                  [
                    'Slowed to',
                    endpoint.rate_limit && `${Number(endpoint.rate_limit.toFixed(1))} calls a second`,
                  ],
                  ['Headers', endpoint.header_names.join(', ')],
                  ['URL', endpoint.url],
                  ['Events', endpoint.event_types.join(', ')],
                  ['Forwards', endpoint.webhook_topics.join(', ')],
                  ['Description', endpoint.description],
                  ['Pending', pendingOf(endpoint)],
                ]}
              />
            </Card>
            <History url={url} endpoint={endpoint} />
          </>
        )}
      </Loaded>
    </Page>
  );
}

interface ActionsProps {
  url: string;
  endpoint: Endpoint;
}

function SendingActions({ url, endpoint }: ActionsProps): JSX.Element {
  const post = (verb: string, outcome: string) => () => change('POST', `${url}/${verb}`).then(() => outcome);
  const replaySince: Run = ({ since, which }) =>
    replay(url, { since: DateTime.fromISO(since, { zone: ZONE }).toISO(), only_missed: which === 'missed' });
  if (endpoint.status === 'disabled') {
    return <Action label="Enable" kind="primary" run={post('enable', 'Enabled the endpoint')} />;
  }
  return (
    <>
      <Action label="Send a test" run={post('test', 'Queued a test event')} />
      <Action label="Replay since" ask="Send events again" run={replaySince}>
        <Field label={`Since (${ZONE})`}>
          <input name="since" type="datetime-local" required />
        </Field>
        <Field label="Which">
          <select name="which">
            <option value="missed">Only those that never arrived</option>
            <option value="all">All of them</option>
          </select>
        </Field>
      </Action>
      <Action label="Disable" ask="Disable this endpoint?" run={post('disable', 'Disabled the endpoint')}>
        <p>Its events are kept, and sent when you enable it again.</p>
      </Action>
    </>
  );
}

function SettingActions({ url, endpoint }: ActionsProps): JSX.Element {
  const [, navigate] = useLocation();
  const rotate = async (): Promise<string> => {
    showSecret((await change<EndpointWithSecret>('POST', `${url}/rotate-secret`, {})).secret);
    return 'Rotated the secret';
  };
  const remove = async (): Promise<string> => {
    await change('DELETE', url);
    navigate('/endpoints');
    return 'Deleted the endpoint';
  };
  return (
    <>
      <Action
        label="Edit"
        ask="Edit the endpoint"
        run={(form) => change('PATCH', url, changesFrom(form, endpoint)).then(() => 'Saved')}
      >
        <EndpointFields of={endpoint} />
      </Action>
      <Action label="Rotate secret" ask="Rotate the secret?" run={rotate}>
        <p>For 24 hours, deliveries are signed with both the old secret and the new.</p>
      </Action>
      <Action label="Delete" kind="danger" ask="Delete this endpoint?" run={remove}>
        <p>What is still pending for {endpoint.url} will never be sent.</p>
      </Action>
    </>
  );
}

/** A forwarded webhook leads to the one that was received. */
function EventName({ event_id, event_type }: Attempt | Delivery): JSX.Element {
  if (!event_id?.startsWith('wh_')) return <>{event_type}</>;
  return <Link href={path`/webhooks/${event_id}`}>{event_type}</Link>;
}

function History({ url, endpoint }: ActionsProps): JSX.Element {
  const [{ view = 'attempts' }, update] = useAddress();
  const resend: Column<{ event_id: string | null }> = [
    'Actions',
    ({ event_id }) => event_id && <Action label="Send again" run={() => replay(url, { event_id })} />,
    'buttons',
  ];
  const actions = endpoint.status === 'disabled' ? [] : [resend];
  const tabs = ['attempts', 'pending', 'failed', 'succeeded'].map((name) => (
    <button key={name} aria-pressed={view === name} onClick={() => update({ view: name, pages: '' })}>
      {words(name)}
    </button>
  ));
  return (
    <Card title="Deliveries" actions={tabs}>
      {view === 'attempts' ? (
        <PagedTable<Attempt>
          url={`${url}/attempts`}
          rowKey={({ event_id, at }) => `${event_id} ${at}`}
          columns={[
            ['When', ({ at }) => time(at), 'time'],
            ['Event', EventName],
            ['Result', ({ succeeded }) => <Status is={succeeded ? 'succeeded' : 'failed'} />],
            ['Answer', (attempt) => [answerOf(attempt), attempt.response].filter(Boolean).join(': '), 'wide'],
            ['Took', ({ duration_ms }) => duration(duration_ms), 'number'],
            ...actions,
          ]}
          empty={['Nothing has been sent yet']}
        />
      ) : (
        <PagedTable<Delivery>
          key={view}
          url={withQuery(`${url}/deliveries`, { status: view })}
          rowKey={({ event_id }) => event_id}
          columns={[
            ['Event', EventName],
            ['Event id', ({ event_id }) => event_id, 'mono'],
            ['Attempts', ({ attempts }) => attempts, 'number'],
            ['Created', ({ created_at }) => time(created_at), 'time'],
            ['Next attempt', ({ next_attempt_at }) => time(next_attempt_at), 'time'],
            ...actions,
          ]}
          empty={[`No ${view} deliveries`]}
        />
      )}
    </Card>
  );
}
