// The page and its query both lie behind the `#`, so a name that is searched for is in no server's log of pages.
import type { BaseLocationHook } from 'wouter-preact';
import { useHashLocation } from 'wouter-preact/use-hash-location';
import { withQuery } from '../api/http.js';
import { notePosition, restorePosition, startAtTop } from './scroll.js';

export type Params = Record<string, string>;

/** The `state` of a link that leads back to a list, which then opens where the operator left it. */
export const RETURN = 'return';

function navigate(to: string, { replace = false, state }: { replace?: boolean; state?: unknown } = {}): void {
  const isSamePage = location.hash.split('?')[0] === `#${to.split('?')[0]}`;
  notePosition();
  history[replace ? 'replaceState' : 'pushState'](null, '', `#${to}`);
  if (state === RETURN) restorePosition();
  else if (isSamePage) notePosition();
  else startAtTop();
  dispatchEvent(new HashChangeEvent('hashchange'));
}

function useParts(): [path: string, search: string] {
  const [path, ...search] = useHashLocation()[0].split('?');
  return [path, search.join('?')];
}

export const usePath: BaseLocationHook = Object.assign(
  (): ReturnType<BaseLocationHook> => [useParts()[0], navigate],
  { hrefs: (href: string) => `#${href}` },
);

/** What the operator has chosen on this page, kept where reload, Back and a shared link find it. */
export function useAddress(): [params: Params, update: (changes: Params, replace?: boolean) => void] {
  const [path, search] = useParts();
  const params = Object.fromEntries(new URLSearchParams(search));
  const update = (changes: Params, replace = false): void => {
    const to = withQuery(path, { ...params, ...changes });
    if (to !== withQuery(path, params)) navigate(to, { replace });
  };
  return [params, update];
}

const lastVisits = new Map<string, string>();

/** Notes the address of the open page, for `lastVisitTo`. */
export function useVisitLog(): void {
  const [path, search] = useParts();
  lastVisits.set(path, search ? `${path}?${search}` : path);
}

/** A list as the operator left it, so that the way back from one of its rows keeps the filters. */
export function lastVisitTo(path: string): string {
  return lastVisits.get(path) ?? path;
}
