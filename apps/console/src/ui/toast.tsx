import type { JSX } from 'preact';
import { useEffect, useState } from 'preact/hooks';

export interface Toast {
  text: string;
  tone: 'good' | 'info' | 'warn' | 'bad';
}

const SHOWN_MS = 8000;
let show: (toast: Toast) => void = () => {};

export function toast(text: string, tone: Toast['tone'] = 'good'): void {
  show({ text, tone });
}

export function Toaster(): JSX.Element {
  const [current, setCurrent] = useState<Toast>();
  show = setCurrent;
  useEffect(() => {
    const timer = setTimeout(() => setCurrent(undefined), SHOWN_MS);
    return () => clearTimeout(timer);
  }, [current]);
  return (
    <div class="toaster" role="status">
      {current && <p class={current.tone}>{current.text}</p>}
    </div>
  );
}
