// A browser restores the position at once, when the page that it returns to has no rows yet. So the console does it.
const positions = new Map<string, number>();

/** Where the page is to be once it is long enough. */
let wanted: number | undefined;

export function keepScrollPositions(): void {
  history.scrollRestoration = 'manual';
  addEventListener('scroll', notePosition);
  addEventListener('popstate', restorePosition);
  for (const input of ['wheel', 'touchstart', 'pointerdown', 'keydown']) {
    addEventListener(input, () => (wanted = undefined), { passive: true });
  }
  new ResizeObserver(scrollToWanted).observe(document.body);
}

export function notePosition(): void {
  if (wanted === undefined) positions.set(location.hash, scrollY);
}

export function restorePosition(): void {
  wanted = positions.get(location.hash) ?? 0;
  scrollToWanted();
}

export function startAtTop(): void {
  wanted = undefined;
  scrollTo(0, 0);
}

function scrollToWanted(): void {
  if (wanted === undefined) return;
  scrollTo(0, wanted);
  // The top is reached at once. Any other position may have been reached on the page that is being left.
  if (wanted === 0) wanted = undefined;
}
