const FULLEST = 0.8;

/**
 * Counts how often each hash has occurred. A Map would take about 100 bytes for each row of a file. This takes
 * 8 bytes a slot, in a table with open addressing, and uses a Map only for the hashes that do repeat.
 */
export class RepeatCounter {
  private slots: Uint32Array;
  private size = 0;
  private readonly repeats = new Map<number, number>();

  /** Growing takes more memory than starting large enough. */
  constructor(expectedHashes = 0) {
    this.slots = new Uint32Array(2 * Math.ceil((1000 + 1.1 * expectedHashes) / FULLEST));
  }

  /** Notes a hash, of which the first 16 hex digits count, and returns how often it has occurred before. */
  count(hex: string): number {
    // A slot whose first half is zero is free.
    const high = parseInt(hex.slice(0, 8), 16) || 1;
    const low = parseInt(hex.slice(8, 16), 16);
    if (this.add(high, low)) {
      if (++this.size > (this.slots.length / 2) * FULLEST) this.grow();
      return 0;
    }
    const key = high * 2 ** 21 + (low >>> 11);
    const before = (this.repeats.get(key) ?? 0) + 1;
    this.repeats.set(key, before);
    return before;
  }

  /** False if it was there already. */
  private add(high: number, low: number): boolean {
    const { slots } = this;
    for (let at = (low % (slots.length / 2)) * 2; ; at = (at + 2) % slots.length) {
      if (slots[at] === high && slots[at + 1] === low) return false;
      if (slots[at] !== 0) continue;
      slots[at] = high;
      slots[at + 1] = low;
      return true;
    }
  }

  private grow(): void {
    const old = this.slots;
    this.slots = new Uint32Array(2 * old.length);
    for (let at = 0; at < old.length; at += 2) if (old[at] !== 0) this.add(old[at], old[at + 1]);
  }
}
