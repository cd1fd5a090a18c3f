import type { JSX } from 'preact';
import { Link } from 'wouter-preact';
import { call, path } from '../api/http.js';
import { useGet } from '../api/queries.js';
import type { Payment } from '../api/types.js';
import { Action, Field, type FormValues } from '../ui/action.js';
import { money, time, words } from '../ui/format.js';
import { Loaded } from '../ui/loaded.js';
import { Card, Facts, Page } from '../ui/page.js';
import { Timeline, useStory } from './timeline.js';

export function payerOf({ first_name, last_name }: Payment): JSX.Element | null {
  return first_name || last_name ? <bdi>{[first_name, last_name].join(' ').trim()}</bdi> : null;
}

export function PaymentPage({ id }: { id: string }): JSX.Element {
  const query = useGet<Payment>(path`/payments/${id}`, 2000);
  const story = useStory(id);
  const { data } = query;
  return (
    <Page
      title={data?.amount ? money(data.amount, data.currency) : 'Payment'}
      status={data?.status}
      lead={<span class="mono">{id}</span>}
      back={['/payments', 'Payments']}
      actions={data && <PaymentActions {...data} />}
    >
      <Loaded query={query}>
        {(payment) => (
          <div class="split">
            <Card title="Timeline">
              {payment.status === 'parked' ? (
                <p class="notice bad">
                  <span>
                    It could not be stored. The cause is among the{' '}
                    <Link href="/dead-letters">dead letters</Link>.
                  </span>
                </p>
              ) : (
                <Timeline {...story} />
              )}
            </Card>
            <Details {...payment} />
          </div>
        )}
      </Loaded>
    </Page>
  );
}

function Details(payment: Payment): JSX.Element {
  const metadata = Object.entries(payment.metadata ?? {});
  return (
    <Card title="Details">
      <Facts
        of={[
          ['Status', words(payment.status)],
          ['Reason', payment.status_reason],
          ['Payer', payerOf(payment)],
          ['Reference', payment.payment_ref_no],
          ['Mode', payment.payment_mode],
          ['Accepted', payment.payment_date && time(payment.payment_date)],
          ['Provider', payment.provider],
          ['Provider id', payment.provider_id],
          ['Method', payment.payment_method],
          ...metadata.map(([name, value]): [string, string] => [`metadata.${name}`, value]),
        ]}
      />
    </Card>
  );
}

export function PaymentActions({ id, status, provider }: Payment): JSX.Element | null {
  if (!provider || status === 'succeeded') return null;
  const recheck = (): Promise<string> =>
    call('POST', path`/admin/payments/${id}/recheck`).then(() => 'Asking the provider now');
  const resolve = (form: FormValues): Promise<string> =>
    call('POST', path`/admin/payments/${id}/resolve`, form).then(
      () => `Marking the payment as ${form.status}`,
    );
  return (
    <>
      <Action label="Re-check" run={recheck} />
      <Action label="Resolve" ask="Resolve this payment by hand" run={resolve}>
        <p>Look it up at {provider} first. No money moves, and a success cannot be undone.</p>
        <Field label="Outcome">
          <select name="status" required>
            <option value="">Choose…</option>
            <option value="succeeded">Succeeded: the customer paid</option>
            {status !== 'failed' && <option value="failed">Failed: the customer did not pay</option>}
          </select>
        </Field>
        <Field label="Reason">
          <input name="reason" required maxLength={500} />
        </Field>
      </Action>
    </>
  );
}
