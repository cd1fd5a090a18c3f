import { classifyRepeats } from './repeats.js';

const [A, B] = ['a', 'b'].map((digit) => digit.repeat(40));
const insert = (...ids: string[]) => `INSERT INTO payments (id) VALUES ${ids.map((id) => `(0x${id})`)}`;
const on = (connection: string, ...statements: string[]) => statements.map((sql) => ({ connection, sql }));
const sent = (timesA: number) =>
  new Map([
    [A, timesA],
    [B, 1],
  ]);
const none = { redeliveries: 0, resends: 0, retries: 0 };

it('counts a payment that comes again after its commit, or after a transaction that never ended', () => {
  const log = [...on('1', insert(A), 'COMMIT', insert(B)), ...on('2', insert(A, B))];
  expect(classifyRepeats(log, sent(1))).toEqual({ ...none, payments: 2, redeliveries: 2 });
});

it("tells a client's resend, and the second try of the batch that it was in, from a redelivery", () => {
  const log = [...on('1', insert(A), 'COMMIT'), ...on('2', insert(A, B), 'ROLLBACK', insert(B), 'COMMIT')];
  expect(classifyRepeats(log, sent(2))).toEqual({ ...none, payments: 2, resends: 1, retries: 1 });
});

it("is not misled by another transaction's rollback", () => {
  const log = [...on('1', insert(A), 'COMMIT', 'ROLLBACK', insert(B)), ...on('2', 'ROLLBACK', insert(A, B))];
  expect(classifyRepeats(log, sent(1))).toEqual({ ...none, payments: 2, redeliveries: 2 });
});

it('takes no other hex for a payment, and counts a payment once in a transaction', () => {
  const log = on('1', insert(A, A, 'c'.repeat(40)), insert('c'.repeat(40)));
  expect(classifyRepeats(log, sent(1))).toEqual({ ...none, payments: 1 });
});
