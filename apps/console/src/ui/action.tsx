import { useMutation } from '@tanstack/preact-query';
import type { ComponentChildren, JSX } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { queryClient } from '../api/queries.js';
import { toast } from './toast.js';

export type FormValues = Record<string, string>;

/** Some changes are applied by a processor, a moment after the answer. */
const SECOND_LOOK_MS = 700;

interface ActionProps {
  label: string;
  /** Resolves to what the operator is told. */
  run: (form: FormValues) => Promise<string>;
  kind?: 'primary' | 'danger';
  /** With a question, a dialog asks first. It holds the children: an explanation, and any fields. */
  ask?: string;
  children?: ComponentChildren;
}

/** A button that changes something. */
export function Action({ label, run, kind, ask, children }: ActionProps): JSX.Element {
  const [isAsking, setAsking] = useState(false);
  const { mutate, reset, isPending, error } = useMutation({
    mutationFn: run,
    onSuccess: (outcome) => {
      setAsking(false);
      toast(outcome);
      void queryClient.invalidateQueries();
      setTimeout(() => void queryClient.invalidateQueries(), SECOND_LOOK_MS);
    },
    onError: ({ message }) => isAsking || toast(message, 'bad'),
  });
  const start = (form: FormValues): unknown => isPending || mutate(form);
  const open = (): void => {
    if (!isPending) reset();
    setAsking(true);
  };
  return (
    <>
      <button type="button" class={kind} aria-busy={isPending} onClick={ask ? open : () => start({})}>
        {label}
      </button>
      {ask && isAsking && (
        <Dialog title={ask} onClose={() => setAsking(false)}>
          <form onSubmit={(event) => start(submitted(event))}>
            {children}
            {error && (
              <p class="notice bad" role="alert">
                {error.message}
              </p>
            )}
            <div class="actions">
              <button type="button" onClick={() => setAsking(false)}>
                {isPending ? 'Hide' : 'Cancel'}
              </button>
              <button class={kind === 'danger' ? 'primary danger' : 'primary'} aria-busy={isPending}>
                {label}
              </button>
            </div>
          </form>
        </Dialog>
      )}
    </>
  );
}

interface DialogProps {
  title: string;
  onClose: () => void;
  children: ComponentChildren;
}

export function Dialog({ title, onClose, children }: DialogProps): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const id = useId();
  useLayoutEffect(() => {
    const element = dialog.current!;
    element.showModal();
    // Closing, unlike removal, gives the focus back to the button.
    return () => element.close();
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={id} onClose={onClose}>
      <h2 id={id}>{title}</h2>
      {children}
    </dialog>
  );
}

export function Field({ label, children }: { label: string; children: ComponentChildren }): JSX.Element {
  return (
    <label class="field">
      <span>{label}</span>
      {children}
    </label>
  );
}

export function submitted(event: JSX.TargetedEvent<HTMLFormElement>): FormValues {
  event.preventDefault();
  const entries = [...new FormData(event.currentTarget)];
  return Object.fromEntries(entries.map(([name, value]) => [name, String(value).trim()]));
}
