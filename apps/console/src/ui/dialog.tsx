import type { ComponentChildren, JSX } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';

interface OpenDialog {
  id: number;
  title: string;
  content: ComponentChildren;
  close: () => void;
}

let lastId = 0;
let update: (change: (open: OpenDialog[]) => OpenDialog[]) => void = () => {};

/**
 * A dialog is made once and lies outside the page. So it goes on showing, and acting on, what the operator saw
 * on opening it, however the page behind it changes.
 */
export function showDialog(title: string, content: (close: () => void) => ComponentChildren): void {
  const id = ++lastId;
  const close = (): void => update((open) => open.filter((dialog) => dialog.id !== id));
  update((open) => [...open, { id, title, content: content(close), close }]);
}

/** Shows the oldest open dialog; one that it opens waits for it to close. */
export function Dialogs(): JSX.Element | undefined {
  const [[first], setOpen] = useState<OpenDialog[]>([]);
  update = setOpen;
  return first && <Dialog key={first.id} {...first} />;
}

function Dialog({ title, content, close }: OpenDialog): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useLayoutEffect(() => {
    const element = dialog.current!;
    element.showModal();
    // Closing, unlike removal, gives the focus back to the button.
    return () => element.close();
  }, []);
  return (
    <dialog ref={dialog} aria-labelledby={heading} onClose={close}>
      <h2 id={heading}>{title}</h2>
      {content}
    </dialog>
  );
}
