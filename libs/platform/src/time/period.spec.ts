import fc from 'fast-check';
import { parseTime, parseZone } from './parse-time.js';
import { parsePeriod, type PeriodQuery } from './period.js';

const boundsOf = (query: PeriodQuery) => {
  const { start, end } = parsePeriod(query);
  return [start, end].map((bound) => bound?.toISOString().replace('.000Z', ''));
};

it.each<[PeriodQuery, string, string]>([
  [{ from: '2027-01-31', to: '2027/1/31' }, '2027-01-31T00:00:00', '2027-02-01T00:00:00'],
  [{ from: '20270131', to: '2027.01.31', tz: 'asia/kolkata' }, '2027-01-30T18:30:00', '2027-01-31T18:30:00'],
  [{ from: '2027-01-31', to: '2027-01-31', tz: ' 05:45' }, '2027-01-30T18:15:00', '2027-01-31T18:15:00'],
  [{ from: '2027-01-31 9:30', to: '2027-01-31t09:30:15.9z' }, '2027-01-31T09:30:00', '2027-01-31T09:30:16'],
  [
    { from: '2027-01-01T00:00:00 01:00', to: '2027-01-01T00:00-0330', tz: 'Asia/Tokyo' },
    '2026-12-31T23:00:00',
    '2027-01-01T03:30:01',
  ],
  // A day of 23 hours, a day that starts at one o'clock, and a time that happens twice.
  [
    { from: '2027-03-28', to: '2027-03-28', tz: 'Europe/Berlin' },
    '2027-03-27T23:00:00',
    '2027-03-28T22:00:00',
  ],
  [
    { from: '2018-11-04', to: '2018-11-04', tz: 'America/Sao_Paulo' },
    '2018-11-04T03:00:00',
    '2018-11-05T02:00:00',
  ],
  [
    { from: '2027-10-31 02:30', to: '2027-10-31 02:30', tz: 'Europe/Berlin' },
    '2027-10-31T00:30:00',
    '2027-10-31T01:30:01',
  ],
])('reads %j', (query, start, end) => {
  expect(boundsOf(query)).toEqual([start, end]);
});

it.each(['01/02/2027', '2027-02-30', '2027-01-31T25:00', '2027-01-31T09:30 CET', '2027', 'today'])(
  'refuses %s by name',
  (to) => {
    expect(() => parsePeriod({ to })).toThrow(/^to must be a date/);
  },
);

it('refuses a period that ends before it starts', () => {
  expect(() => parsePeriod({ from: '2027-06-02', to: '2027-06-01' })).toThrow(/^to is before from/);
});

it.each(['Mars/Olympus', 'local', 'system', '+25:00'])('knows no zone %s', (zone) => {
  expect(parseZone(zone)).toBeUndefined();
});

it.each([
  ['BST', 'Europe/London'],
  ['ist', 'Asia/Kolkata'],
  ['EST', 'America/New_York'],
  ['CEST', 'Europe/Berlin'],
  ['ART', 'must be a time zone'],
])('refuses the abbreviation %s, and suggests a name', (tz, advice) => {
  expect(() => parsePeriod({ tz })).toThrow(advice);
});

it('ends each day where the next begins, in any zone', () => {
  const zones = fc.constantFrom(
    'America/Havana',
    'America/Santiago',
    'Australia/Lord_Howe',
    'Asia/Beirut',
    'Europe/Berlin',
  );
  const day = (number: number) => new Date(number * 86_400_000).toISOString().slice(0, 10);
  fc.assert(
    fc.property(zones, fc.integer({ min: 20_000, max: 20_400 }), (tz, number) => {
      expect(parsePeriod({ to: day(number), tz }).end).toEqual(
        parsePeriod({ from: day(number + 1), tz }).start,
      );
    }),
    { seed: 7, numRuns: 1000 },
  );
});

it('reads back any time that JavaScript writes', () => {
  const dates = fc.date({ min: new Date('1000-01-01'), max: new Date('9999-12-31'), noInvalidDate: true });
  fc.assert(
    fc.property(dates, (date) => parseTime(date.toISOString())?.time.toMillis() === date.getTime()),
    { seed: 7 },
  );
});
