/** Lets jobs that run at once share one statement: rows gather while the last statement is under way. */
export class InsertBatcher<Row> {
  private rows: Row[] = [];
  private next?: Promise<unknown>;
  private last: Promise<unknown> = Promise.resolve();

  constructor(private readonly insert: (rows: Row[]) => Promise<unknown>) {}

  /** Resolves once the row is committed. */
  add(row: Row): Promise<unknown> {
    this.rows.push(row);
    return (this.next ??= this.flushSoon());
  }

  private flushSoon() {
    const flushed = this.last
      .then(() => new Promise(setImmediate))
      .then(() => {
        this.next = undefined;
        return this.insert(this.rows.splice(0));
      });
    this.last = flushed.catch(() => undefined);
    return flushed;
  }
}
