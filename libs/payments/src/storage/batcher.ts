const LARGEST_BATCH = 250;

interface Call<Input, Output> {
  input: Input;
  resolve(output: Output): void;
  reject(error: unknown): void;
}

/** Lets concurrent callers share a query. Those who come while one is under way share the next. */
export class Batcher<Input, Output> {
  private readonly waiting: Call<Input, Output>[] = [];
  private running = false;

  /** `runAll` answers in the order of its inputs. */
  constructor(private readonly runAll: (inputs: Input[]) => Promise<Output[]>) {}

  run(input: Input): Promise<Output> {
    this.schedule();
    return new Promise((resolve, reject) => this.waiting.push({ input, resolve, reject }));
  }

  private schedule(): void {
    if (this.running) return;
    this.running = true;
    setImmediate(() => void this.runNext());
  }

  private async runNext(): Promise<void> {
    const calls = this.waiting.splice(0, LARGEST_BATCH);
    try {
      const outputs = await this.runAll(calls.map(({ input }) => input));
      calls.forEach((call, index) => call.resolve(outputs[index]));
    } catch (error) {
      for (const call of calls) call.reject(error);
    }
    this.running = false;
    if (this.waiting.length > 0) this.schedule();
  }
}
