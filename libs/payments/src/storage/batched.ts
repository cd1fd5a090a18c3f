import DataLoader from 'dataloader';

const LARGEST_BATCH = 250;

/**
 * Lets concurrent callers share a query. Those who come while one is under way share the next.
 * `runAll` answers in the order of its inputs, with an Error for one that alone has failed.
 */
export function batched<Input, Output>(
  runAll: (inputs: readonly Input[]) => Promise<(Output | Error)[]>,
): (input: Input) => Promise<Output> {
  let running: Promise<unknown> = Promise.resolve();
  const loader = new DataLoader<Input, Output>((inputs) => (running = runAll(inputs)), {
    cache: false,
    maxBatchSize: LARGEST_BATCH,
    batchScheduleFn: (dispatch) => void Promise.allSettled([running]).then(() => setImmediate(dispatch)),
  });
  return (input) => loader.load(input);
}
