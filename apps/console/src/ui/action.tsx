import { type ComponentChildren, type JSX } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { queryClient } from '../api/queries.js';
import { type Need, useMay } from './caller.js';
import { showDialog } from './dialog.js';
import { type FormValues, submitted } from './form.js';
import { type Toast, toast } from './toast.js';

/** What the operator is told. It says what the gateway answered, and no more. */
export type Outcome = string | Toast;

/** `key` stays the same while one dialog is open, so a retry from it can be sent as an Idempotency-Key. */
export type Run = (form: FormValues, key: string) => Promise<Outcome>;

/** Some changes are applied by a processor, a moment after the answer. */
const SECOND_LOOK_MS = 700;

interface ActionProps {
  label: string;
  run: Run;
  kind?: 'primary' | 'danger';
  /** With a question, a dialog asks first. It holds the children: an explanation, and any fields. */
  ask?: string;
  /** By default `admin`. A key is offered nothing that would be refused. */
  needs?: Need;
  children?: ComponentChildren;
}

/** A button that does something at the gateway. */
export function Action(props: ActionProps): JSX.Element | null {
  const { label, run, kind, ask, needs = 'admin' } = props;
  const [isBusy, start] = useRun(run, (message) => toast(message, 'bad'));
  if (!useMay(needs)) return null;
  const press = (): void =>
    ask ? showDialog(ask, (close) => <Question {...props} close={close} />) : void start({});
  return (
    <button type="button" class={kind} aria-busy={isBusy} onClick={press}>
      {label}
    </button>
  );
}

function Question({ label, run, kind, children, close }: ActionProps & { close: () => void }): JSX.Element {
  const form = useRef<HTMLFormElement>(null);
  const [complaint, setComplaint] = useState('');
  // The dialog may have been hidden before the answer came.
  const complain = (message: string): void => (form.current ? setComplaint(message) : toast(message, 'bad'));
  const [isBusy, start] = useRun(run, complain);
  return (
    <form ref={form} onSubmit={async (event) => (await start(submitted(event))) && close()}>
      {children}
      {complaint && (
        <p class="notice bad" role="alert">
          {complaint}
        </p>
      )}
      <div class="actions">
        <button type="button" onClick={close}>
          {isBusy ? 'Hide' : 'Go back'}
        </button>
        <button class={kind === 'danger' ? 'primary danger' : 'primary'} aria-busy={isBusy}>
          {label}
        </button>
      </div>
    </form>
  );
}

/** Runs one call at a time, and resolves to whether it worked. */
function useRun(
  run: Run,
  onError: (message: string) => void,
): [boolean, (form: FormValues) => Promise<boolean>] {
  const [key] = useState(() => `console-${crypto.getRandomValues(new Uint32Array(4)).join('-')}`);
  const [isBusy, setBusy] = useState(false);
  const isRunning = useRef(false);
  const start = async (form: FormValues): Promise<boolean> => {
    if (isRunning.current) return false;
    setBusy((isRunning.current = true));
    try {
      const outcome = await run(form, key);
      if (typeof outcome === 'string') toast(outcome);
      else toast(outcome.text, outcome.tone);
      return true;
    } catch (error) {
      onError((error as Error).message);
      return false;
    } finally {
      setBusy((isRunning.current = false));
      void queryClient.invalidateQueries();
      setTimeout(() => void queryClient.invalidateQueries(), SECOND_LOOK_MS);
    }
  };
  return [isBusy, start];
}

export function warning(text: string): Outcome {
  return { text, tone: 'warn' };
}

export const UNDER_WAY = warning('Asked for, but not done yet. The timeline will show the outcome');
