import { endOf, startOf, timeProblem } from './time-range.js';

it.each(['2027-01-05', '2027-1-5', '2027/01/05', '2027.01.05', '20270105', ' 2027-01-05 '])(
  'takes %p as a whole day',
  (text) => {
    expect([startOf(text).toJSON(), endOf(text).toJSON()]).toEqual([
      '2027-01-05T00:00:00.000Z',
      '2027-01-05T23:59:59.000Z',
    ]);
  },
);

it.each([
  '2027-01-05T09:30:00Z',
  '2027-01-05t09:30z',
  '2027-01-05 9:30',
  '2027-01-05 09:30:00.123456',
  '2027-01-05 09:30:00 UTC',
  '2027-01-05 10:30:00+01',
  '2027-01-05 15:00:00 +0530',
  '2027-01-05 15:00:00  0530',
  '2027-01-05T15:00 05:30',
  '2027-01-04T23:30:00-10:00',
])('takes %p as one moment', (text) => {
  expect([startOf(text).toJSON(), endOf(text).toJSON()]).toEqual(Array(2).fill('2027-01-05T09:30:00.000Z'));
});

it.each([
  '05/01/2027',
  '2027-02-30',
  '2027-13-01',
  '2027-01-05 9:30 PM',
  '2027-01-05T25:00',
  '2027-01-05 09:30 CET',
  '1798761600',
  'today',
])('refuses %p', (text) => {
  expect(timeProblem(text)).toMatch(/such as 2027-01-31/);
});
