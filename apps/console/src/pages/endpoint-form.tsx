import type { JSX } from 'preact';
import type { Endpoint } from '../api/types.js';
import { Field, type FormValues } from '../ui/form.js';

const REMOVE = 'remove ';

export function EndpointFields({ of }: { of?: Endpoint }): JSX.Element {
  return (
    <>
      <Field label="URL">
        <input
          name="url"
          type="url"
          required
          defaultValue={of?.url}
          placeholder="https://example.com/hooks"
        />
      </Field>
      <Field label="Event types, separated by commas">
        <input name="event_types" defaultValue={of?.event_types.join(', ') ?? 'payment.*, refund.*'} />
      </Field>
      <Field label="Received webhooks to forward (optional)">
        <input
          name="webhook_topics"
          defaultValue={of?.webhook_topics.join(', ')}
          placeholder="stripe.invoice.*, github.#"
        />
      </Field>
      <Field label={of ? 'Headers to add or change, one a line' : 'Headers, one a line (optional)'}>
        <textarea name="headers" rows={2} placeholder="Authorization: Basic …" />
      </Field>
      {of?.header_names.map((name) => (
        <label key={name} class="check">
          <input type="checkbox" name={REMOVE + name} /> Remove the header {name}
        </label>
      ))}
      <Field label="Description (optional)">
        <input name="description" defaultValue={of?.description ?? ''} />
      </Field>
    </>
  );
}

export function newEndpointFrom(form: FormValues): object {
  return { ...settingsOf(form), ...(form.headers && { headers: headersOf(form) }) };
}

/** With the revision that the form was filled from, so that it cannot undo a change that was made meanwhile. */
export function changesFrom(form: FormValues, { revision }: Endpoint): object {
  const removed = Object.keys(form).filter((name) => name.startsWith(REMOVE));
  const header_changes = {
    ...Object.fromEntries(removed.map((name) => [name.slice(REMOVE.length), null])),
    ...headersOf(form),
  };
  return { ...settingsOf(form), ...(Object.keys(header_changes).length > 0 && { header_changes }), revision };
}

function settingsOf({ url, event_types, webhook_topics, description }: FormValues): object {
  const list = (text: string): string[] => text.match(/[^\s,]+/g) ?? [];
  return { url, event_types: list(event_types), webhook_topics: list(webhook_topics), description };
}

function headersOf({ headers }: FormValues): Record<string, string> {
  const lines = headers.split('\n').filter((line) => line.trim());
  const pairs = lines.map((line) => line.split(/:(.*)/));
  return Object.fromEntries(pairs.map(([name, value = '']) => [name.trim().toLowerCase(), value.trim()]));
}
