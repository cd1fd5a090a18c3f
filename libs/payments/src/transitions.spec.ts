import { STORED_STATUSES } from '#topology';
import { canMove, isFinal } from './transitions.js';

it('never undoes a success or returns to an earlier status, so any order of answers ends', () => {
  const order = ['recorded', 'pending', 'needs_review', 'failed', 'succeeded'];
  for (const from of STORED_STATUSES) {
    for (const to of STORED_STATUSES) {
      const isForward = from !== 'recorded' && order.indexOf(to) > order.indexOf(from);
      expect([from, to, canMove(from, to)]).toEqual([from, to, isForward]);
    }
  }
  expect(STORED_STATUSES.filter(isFinal)).toEqual(['recorded', 'succeeded']);
});
