import { BodyLine } from './body-line.js';

beforeEach(() => jest.useFakeTimers());
afterEach(() => jest.useRealTimers());

function lineOf(count: number) {
  const [line, finishers] = [new BodyLine(), [] as (() => void)[]];
  for (let n = 0; n < count; n++) line.join(100_000, () => new Promise<void>((end) => finishers.push(end)));
  return finishers;
}

it('starts a body for each that ends', async () => {
  const started = lineOf(10);
  expect(started).toHaveLength(2);
  started[1]();
  await jest.advanceTimersByTimeAsync(150);
  expect(started).toHaveLength(3);
});

it('holds none back once nothing moves, so that each gets its own answer in time', async () => {
  const started = lineOf(10);
  await jest.advanceTimersByTimeAsync(200);
  expect(started).toHaveLength(10);
});
