import { Inbox, TriangleAlert } from 'lucide-preact';
import type { ComponentChildren, JSX } from 'preact';
import { useRef } from 'preact/hooks';
import type { Loading } from '../api/queries.js';

interface LoadedProps<Data> {
  query: Loading<Data>;
  children: (data: Data) => ComponentChildren;
}

/** A query that has no data yet forgets its error during each new try, which would make the message flicker. */
export function useLastError({ data, error }: Loading<unknown>): Error | null {
  const last = useRef<Error | null>(null);
  if (error || data !== undefined) last.current = error;
  return last.current;
}

/** Shows the data, or why there is none. Data that could not be refreshed stays, under a warning. */
export function Loaded<Data>({ query, children }: LoadedProps<Data>): JSX.Element {
  const error = useLastError(query);
  const { data } = query;
  return (
    <>
      {error && (
        <div class="notice bad" role="alert">
          <TriangleAlert size={18} />
          <p>
            {error.message}
            {data !== undefined && '. What you see may be out of date.'}
          </p>
          <button onClick={() => query.refetch()}>Try again</button>
        </div>
      )}
      {data !== undefined && children(data)}
      {data === undefined && !error && <Skeleton />}
    </>
  );
}

export function Skeleton(): JSX.Element {
  return (
    <div class="skeleton" role="status" aria-label="Loading">
      <i />
      <i />
      <i />
    </div>
  );
}

export function Empty({ title, hint }: { title: string; hint?: string }): JSX.Element {
  return (
    <div class="empty">
      <Inbox size={28} strokeWidth={1.5} />
      <strong>{title}</strong>
      {hint && <p class="muted">{hint}</p>}
    </div>
  );
}
