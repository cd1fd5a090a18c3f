import type { ComponentChildren, JSX } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { type Params, useAddress } from './address.js';
import { ZONE } from './zone.js';

export type FormValues = Record<string, string>;

export function Field({ label, children }: { label: string; children: ComponentChildren }): JSX.Element {
  return (
    <label class="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

export function ReasonField(): JSX.Element {
  return (
    <Field label="Reason (optional)">
      <input name="reason" maxLength={500} />
    </Field>
  );
}

export function submitted(event: JSX.TargetedEvent<HTMLFormElement>): FormValues {
  event.preventDefault();
  const entries = [...new FormData(event.currentTarget)];
  return Object.fromEntries(entries.map(([name, value]) => [name, String(value).trim()]));
}

interface AddressFormProps {
  class?: string;
  role?: 'search';
  /** Turns values, from the fields or the address, into those that are in effect. */
  adjust?: (values: FormValues) => Params;
  children: ComponentChildren;
}

/** A form whose fields are the parameters of the address, so it never shows a value that is not in effect. */
export function AddressForm({
  adjust = (values) => values,
  children,
  ...props
}: AddressFormProps): JSX.Element {
  const [params, update] = useAddress();
  const form = useRef<HTMLFormElement>(null);
  const typing = useRef<EventTarget | null>(null);
  const lastChanged = useRef<EventTarget | null>(null);

  useLayoutEffect(() => {
    const inEffect = adjust(params);
    for (const field of form.current!.querySelectorAll<HTMLInputElement>('[name]')) {
      const value = inEffect[field.name] ?? '';
      if (field !== typing.current && field.value !== value) field.value = value;
    }
  });

  const apply = (event: JSX.TargetedEvent<HTMLFormElement>): void => {
    // A date field reports a change for each digit, and those make one step of the history.
    const isSameEdit =
      event.target === lastChanged.current && (event.target as HTMLInputElement).type === 'date';
    [typing.current, lastChanged.current] = [null, event.target];
    update({ ...adjust(submitted(event)), pages: '' }, isSameEdit);
  };
  const onInput = (event: JSX.TargetedEvent<HTMLFormElement>): void => {
    const { type, value } = event.target as HTMLInputElement;
    if (type === 'search' && !value) apply(event);
    else typing.current = event.target;
  };
  return (
    <form ref={form} class="filters" {...props} onInput={onInput} onChange={apply} onSubmit={apply}>
      {children}
    </form>
  );
}

/** A link keeps the zone in which its dates were chosen, so that everyone who opens it sees the same period. */
export function zoneOf(params: Params): string {
  return params.tz ?? ZONE;
}

export function withZone(params: Params): (values: FormValues) => Params {
  return (values) => ({ ...values, tz: values.from || values.to ? zoneOf(params) : '' });
}

export function PeriodFields(): JSX.Element {
  const zone = zoneOf(useAddress()[0]);
  const note = zone === ZONE ? '' : ` (${zone})`;
  return (
    <>
      <Field label={`From${note}`}>
        <input name="from" type="date" />
      </Field>
      <Field label={`To${note}`}>
        <input name="to" type="date" />
      </Field>
    </>
  );
}

/** A field for each parameter of the address, by its name and its label. */
export function TextFilters({ of }: { of: Record<string, string> }): JSX.Element {
  return (
    <>
      {Object.entries(of).map(([name, label]) => (
        <Field key={name} label={label}>
          <input name={name} placeholder="Any" />
        </Field>
      ))}
    </>
  );
}

/** The options of a filter. A value from the address that is not among them is offered too, since it applies. */
export function Choices({ of, chosen, label = String }: ChoicesProps): JSX.Element {
  return (
    <>
      <option value="">Any</option>
      {[...new Set(chosen ? [...of, chosen] : of)].map((value) => (
        <option key={value} value={value}>
          {label(value)}
        </option>
      ))}
    </>
  );
}

interface ChoicesProps {
  of: readonly string[];
  chosen?: string;
  label?: (value: string) => string;
}
