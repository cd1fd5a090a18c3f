import fc from 'fast-check';
import { type Sample, toPoints, withPeaksOf } from './history-points.js';

const sample = (seconds: number, queues: Sample['queues']): Sample => ({ at: seconds * 1000, queues });

it('gives rates for one queue or for all, with a queue that is new counted from nothing', () => {
  const samples = [sample(0, { a: [10, 10, 0, 0] }), sample(5, { a: [60, 20, 40, 900], b: [5, 0, 5, 70] })];
  expect(toPoints(samples, 5000, 'a')[1]).toMatchObject({ intake: 10, throughput: 2, backlog: 40 });
  expect(toPoints(samples, 5000)[1]).toMatchObject({ intake: 11, backlog: 45, oldest_age_ms: 900 });
});

it('says nothing of a time without samples, or of totals that were reset', () => {
  const samples = [0, 60, 65].map((seconds) => sample(seconds, { a: [seconds === 65 ? 1 : 100, 0, 3, 0] }));
  expect(toPoints(samples, 5000).map(({ intake, backlog }) => [intake, backlog])).toEqual([
    [null, 3],
    [null, null],
    [null, 3],
    [null, 3],
  ]);
});

it('takes no rate over a moment', () => {
  const samples = [0, 5, 5.01].map((seconds, index) => sample(seconds, { a: [index * 100, 0, 0, 0] }));
  expect(toPoints(samples, 5000)[2].intake).toBeCloseTo(200 / 5.01);
});

it('keeps the peak and the last totals of the samples that share a step', () => {
  const figures = fc.tuple(fc.nat(), fc.nat(), fc.nat(), fc.nat());
  const property = fc.property(fc.array(figures, { minLength: 1 }), (all) => {
    const merged = all.map((a, seconds) => sample(seconds, { a })).reduce(withPeaksOf);
    const peak = (column: number) => Math.max(...all.map((each) => each[column]));
    expect(merged.queues.a).toEqual([...all.at(-1)!.slice(0, 2), peak(2), peak(3)]);
  });
  fc.assert(property, { seed: 1 });
});
