import { STORED_STATUSES } from '#topology';
import { canMove, isUndecided } from './transitions.js';

it('never reopens a decided payment or undoes a success, so late answers in any order end the same', () => {
  const decided = STORED_STATUSES.filter((status) => !isUndecided(status));
  const moves = decided.flatMap((from) =>
    STORED_STATUSES.filter((to) => canMove(from, to)).map((to) => `${from} > ${to}`),
  );
  expect(moves).toEqual(['recorded > canceled', 'failed > succeeded', 'canceled > succeeded']);
});

it('lets each undecided payment take each outcome', () => {
  for (const from of STORED_STATUSES.filter(isUndecided)) {
    for (const to of ['succeeded', 'failed', 'canceled'] as const) expect(canMove(from, to)).toBe(true);
  }
});
