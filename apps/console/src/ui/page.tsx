import { ChevronLeft } from 'lucide-preact';
import type { ComponentChildren, JSX } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { Link } from 'wouter-preact';
import { GATEWAY } from '../api/http.js';
import { lastVisitTo, RETURN } from './address.js';
import { words } from './format.js';

interface Titled {
  title: string;
  actions?: ComponentChildren;
  children: ComponentChildren;
}

interface PageProps extends Titled {
  lead?: ComponentChildren;
  badges?: ComponentChildren;
  back?: [href: string, label: string];
}

export function Page({ title, badges, lead, back, actions, children }: PageProps): JSX.Element {
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => {
    document.title = `${title} · Paybelt`;
  }, [title]);
  // Keyboard and screen reader start at the top of each new page, as after a real navigation.
  useEffect(() => {
    if (!document.activeElement?.matches('input')) heading.current?.focus({ preventScroll: true });
  }, []);
  return (
    <>
      <header class="page-head">
        <div>
          {back && (
            <Link href={lastVisitTo(back[0])} state={RETURN} class="back">
              <ChevronLeft size={14} /> {back[1]}
            </Link>
          )}
          <h1 ref={heading} tabIndex={-1}>
            {title}
          </h1>
          {badges}
          {lead && <p class="muted">{lead}</p>}
        </div>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </>
  );
}

export function Logo(): JSX.Element {
  return <img src={`${GATEWAY}console/icon.svg`} alt="" />;
}

export function Card({ title, actions, children }: Titled): JSX.Element {
  return (
    <section class="card" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <div class="actions">{actions}</div>
      </header>
      {children}
    </section>
  );
}

/** Leaves out what has no value. */
export function Facts({ of }: { of: [label: string, value: ComponentChildren][] }): JSX.Element {
  return (
    <dl class="facts">
      {of
        .filter(([, value]) => value != null && value !== '')
        .map(([label, value]) => (
          <div key={label}>
            <dt>{label}</dt>
            <dd>{value}</dd>
          </div>
        ))}
    </dl>
  );
}

export type Tone = 'good' | 'warn' | 'bad' | 'info' | 'plain';

const TONES: Record<string, Tone> = {
  succeeded: 'good',
  enabled: 'good',
  running: 'good',
  pending: 'info',
  queued: 'info',
  needs_review: 'warn',
  paused: 'warn',
  failing: 'warn',
  behind: 'warn',
  failed: 'bad',
  parked: 'bad',
  disabled: 'bad',
  no_consumer: 'bad',
  frozen: 'bad',
  rejected: 'bad',
  authorized: 'info',
  requires_action: 'warn',
  resting: 'warn',
  full: 'warn',
  disputed: 'bad',
  needs_response: 'bad',
  warning_needs_response: 'warn',
  under_review: 'info',
  won: 'good',
  lost: 'bad',
  live: 'good',
  test_mode: 'warn',
};

export function toneOf(status: string): Tone {
  return TONES[status] ?? 'plain';
}

export function Status({ is }: { is: string }): JSX.Element {
  return <span class={`badge ${toneOf(is)}`}>{words(is)}</span>;
}

export function Code({ label, text }: { label: string; text: string }): JSX.Element {
  return (
    <pre tabIndex={0} role="group" aria-label={label}>
      {text}
    </pre>
  );
}
