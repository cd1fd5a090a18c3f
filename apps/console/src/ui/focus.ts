/**
 * An action often removes its own button, or its whole row, and the browser then drops the focus. It goes to the
 * heading of the card that held the button, or else of the page, so that Tab goes on from there.
 */
export function keepFocus(): void {
  let focused: Element | undefined;
  let card: Element | null = null;
  addEventListener('focusin', ({ target }) => {
    if (!(target instanceof Element) || target.closest('dialog')) return;
    [focused, card] = [target, target.closest('.card')];
  });
  const recover = (): void => {
    const isUsable = focused?.isConnected && !focused.closest('[inert]');
    if (!focused || isUsable || document.querySelector('dialog[open]')) return;
    const heading = (card?.isConnected && card.querySelector('h2')) || document.querySelector('h1');
    heading?.setAttribute('tabindex', '-1');
    heading?.focus({ preventScroll: true });
  };
  const changes = { subtree: true, childList: true, attributeFilter: ['inert', 'open'] };
  new MutationObserver(recover).observe(document.body, changes);
}
