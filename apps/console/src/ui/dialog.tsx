import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useId, useLayoutEffect, useRef, useState } from 'preact/hooks';

interface OpenDialog {
  id: number;
  title: string;
  content: ComponentChildren;
  close: () => void;
  /** Only its own button closes it, since what it shows cannot be shown again. */
  isPinned: boolean;
}

let lastId = 0;
let update: (change: (open: OpenDialog[]) => OpenDialog[]) => void = () => {};

/**
 * A dialog is made once and lies outside the page. So it goes on showing, and acting on, what the operator saw
 * on opening it, however the page behind it changes.
 */
export function showDialog(
  title: string,
  content: (close: () => void) => ComponentChildren,
  { isPinned = false } = {},
): void {
  const id = ++lastId;
  const close = (): void => update((open) => open.filter((dialog) => dialog.id !== id));
  update((open) => [...open, { id, title, content: content(close), close, isPinned }]);
}

/** Shows the oldest open dialog; one that it opens waits for it to close. */
export function Dialogs(): JSX.Element | undefined {
  const [[first], setOpen] = useState<OpenDialog[]>([]);
  update = setOpen;
  // A question belongs to the page that asked it, and must not act after Back has left that page.
  useEffect(() => {
    const dismiss = (): void => setOpen((open) => open.filter(({ isPinned }) => isPinned));
    addEventListener('hashchange', dismiss);
    return () => removeEventListener('hashchange', dismiss);
  }, []);
  return first && <Dialog key={first.id} {...first} />;
}

function Dialog({ title, content, close, isPinned }: OpenDialog): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  const heading = useId();
  useLayoutEffect(() => {
    const element = dialog.current!;
    element.showModal();
    // Closing, unlike removal, gives the focus back to the button.
    return () => element.close();
  }, []);
  // A page cannot refuse a second Escape, so a pinned dialog opens again.
  const onClose = isPinned ? (): void => dialog.current?.showModal() : close;
  return (
    <dialog ref={dialog} aria-labelledby={heading} onClose={onClose}>
      <h2 id={heading}>{title}</h2>
      {content}
    </dialog>
  );
}
