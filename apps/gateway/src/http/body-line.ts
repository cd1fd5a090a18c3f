/** About 1,000 payments, which is one push to Redis. */
const AT_WORK_BYTES = 128 * 1024;
/** Short, since a client is owed its 503 within 3 s and the push may wait 2.5 s. */
const STALL_MS = 200;

/**
 * Has large bodies wait for their turn as bytes. Parsed, they would wait just as long for Redis, at ten
 * times the size and in the garbage collector's way.
 */
export class BodyLine {
  private readonly waiting: { bytes: number; work: () => Promise<unknown> }[] = [];
  private atWork = 0;
  private readonly stall = setTimeout(() => this.admit(Infinity), STALL_MS).unref();

  join(bytes: number, work: () => Promise<unknown>): void {
    if (this.waiting.push({ bytes, work }) === 1) this.stall.refresh();
    this.admit(AT_WORK_BYTES);
  }

  private admit(limit: number): void {
    while (this.waiting.length > 0 && this.atWork < limit) {
      const { bytes, work } = this.waiting.shift()!;
      this.atWork += bytes;
      this.stall.refresh();
      void work().finally(() => {
        this.atWork -= bytes;
        this.admit(AT_WORK_BYTES);
      });
    }
  }
}
