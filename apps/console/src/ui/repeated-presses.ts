/**
 * The second click of a double click lands on whatever the first has brought under the pointer: the same button
 * again, the next row, or a dialog. It is dropped on the whole page, and so are the repeats of a held key.
 */
export function ignoreRepeatedPresses(): void {
  const drop = (event: Event): void => {
    event.preventDefault();
    event.stopPropagation();
  };
  const isOnControl = ({ target }: Event): boolean => Boolean((target as Element).closest('button, a'));
  addEventListener('click', (event) => event.detail > 1 && isOnControl(event) && drop(event), true);
  addEventListener('keydown', (event) => event.repeat && event.key === 'Enter' && drop(event), true);
}
