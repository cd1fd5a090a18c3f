import { until } from '../../../../test/support/until.js';
import { withProgress } from './progress.js';

it('shows long work on standard error, and gives its result', async () => {
  const write = jest.spyOn(process.stderr, 'write').mockReturnValue(true);
  const shown = () => write.mock.calls.some(([line]) => /Sent 5 of 9 \(\d+ s\)/.test(`${line}`));
  const result = await withProgress(
    () => 'Sent 5 of 9',
    () => until(shown).then(() => 'done'),
  ).finally(() => write.mockRestore());
  expect(result).toBe('done');
});
