import { canMove, isFinal } from './transitions.js';

it('never undoes a success or returns to an earlier status, so any order of answers ends', () => {
  const order = ['recorded', 'pending', 'needs_review', 'failed', 'succeeded'] as const;
  for (const from of order) {
    for (const to of order) {
      const isForward = from !== 'recorded' && order.indexOf(to) > order.indexOf(from);
      expect([from, to, canMove(from, to)]).toEqual([from, to, isForward]);
    }
  }
  expect(order.filter(isFinal)).toEqual(['recorded', 'succeeded']);
});
