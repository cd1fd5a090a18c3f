import type { JSX } from 'preact';
import { useState } from 'preact/hooks';
import { useLocation } from 'wouter-preact';
import { call, path, withQuery } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { Attempt, Delivery, Endpoint } from '../api/types.js';
import { Action, Field, type FormValues } from '../ui/action.js';
import { duration, time, words } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Facts, Page, Status } from '../ui/page.js';
import { PagedTable } from '../ui/table.js';
import { EndpointFields, endpointFrom, endpointState, NewSecret, pendingOf } from './endpoints.js';

export function answerOf({ status_code, error }: Attempt): string {
  return status_code === null ? (error ?? 'no answer') : `HTTP ${status_code}`;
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
                  ['Disabled because', endpoint.disabled_reason],
                  ['Failing since', endpoint.failing_since && time(endpoint.failing_since)],
                  ['URL', endpoint.url],
                  ['Events', endpoint.event_types.join(', ')],
                  ['Description', endpoint.description],
                  ['Pending', pendingOf(endpoint)],
                ]}
              />
            </Card>
            <History url={url} />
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
  const post = (verb: string, outcome: string) => () => call('POST', `${url}/${verb}`).then(() => outcome);
  const replay = ({ since, which }: FormValues): Promise<string> =>
    call('POST', `${url}/replay`, { since: `${since}:00Z`, only_missed: which === 'missed' }).then(
      () => 'Replaying',
    );
  if (endpoint.status === 'disabled') {
    return <Action label="Enable" kind="primary" run={post('enable', 'Enabled; sending what it missed')} />;
  }
  return (
    <>
      <Action label="Send a test" run={post('test', 'Sending a test event')} />
      <Action label="Replay since" ask="Send events again" run={replay}>
        <Field label="Since (UTC)">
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
  const [secret, setSecret] = useState('');
  const [, navigate] = useLocation();
  const rotate = async (): Promise<string> => {
    setSecret((await call<{ secret: string }>('POST', `${url}/rotate-secret`, {})).secret);
    return 'Rotated the secret';
  };
  const remove = async (): Promise<string> => {
    await call('DELETE', url);
    navigate('/endpoints');
    return 'Deleted the endpoint';
  };
  return (
    <>
      <Action
        label="Edit"
        ask="Edit the endpoint"
        run={(form) => call('PATCH', url, endpointFrom(form)).then(() => 'Saved')}
      >
        <EndpointFields of={endpoint} />
      </Action>
      <Action label="Rotate secret" ask="Rotate the secret?" run={rotate}>
        <p>For 24 hours, deliveries are signed with both the old secret and the new.</p>
      </Action>
      <Action label="Delete" kind="danger" ask="Delete this endpoint?" run={remove}>
        <p>What is still pending will never be sent.</p>
      </Action>
      {secret && <NewSecret secret={secret} onClose={() => setSecret('')} />}
    </>
  );
}

function History({ url }: { url: string }): JSX.Element {
  const [view, setView] = useState('attempts');
  const resend = ({ event_id }: { event_id: string }): JSX.Element => (
    <Action
      label="Send again"
      run={() => call('POST', `${url}/replay`, { event_id }).then(() => 'Sending it again')}
    />
  );
  const tabs = ['attempts', 'pending', 'failed', 'succeeded'].map((name) => (
    <button key={name} aria-pressed={view === name} onClick={() => setView(name)}>
      {words(name)}
    </button>
  ));
  return (
    <Card title="Deliveries" actions={tabs}>
      {view === 'attempts' ? (
        <PagedTable<Attempt>
          url={`${url}/attempts`}
          rowKey={({ event_id, at }) => event_id + at}
          columns={[
            ['When', ({ at }) => time(at), 'time'],
            ['Event', ({ event_type }) => event_type],
            ['Result', ({ succeeded }) => <Status is={succeeded ? 'succeeded' : 'failed'} />],
            ['Answer', (attempt) => [answerOf(attempt), attempt.response].filter(Boolean).join(': ')],
            ['Took', ({ duration_ms }) => duration(duration_ms), 'number'],
            ['Actions', resend, 'buttons'],
          ]}
          empty={['Nothing has been sent yet']}
        />
      ) : (
        <PagedTable<Delivery>
          key={view}
          url={withQuery(`${url}/deliveries`, { status: view })}
          rowKey={({ event_id }) => event_id}
          columns={[
            ['Event', ({ event_type }) => event_type],
            ['Event id', ({ event_id }) => event_id, 'mono'],
            ['Attempts', ({ attempts }) => attempts, 'number'],
            ['Created', ({ created_at }) => time(created_at), 'time'],
            ['Next attempt', ({ next_attempt_at }) => time(next_attempt_at), 'time'],
            ['Actions', resend, 'buttons'],
          ]}
          empty={[`No ${view} deliveries`]}
        />
      )}
    </Card>
  );
}
