const FIRST_SLOTS = 1024;

/**
 * Counts how often each hash has occurred. A Map would take about 100 bytes for each row of a file. This takes
 * 8 bytes a slot, in a table with open addressing, and uses a Map only for the hashes that do repeat.
 */
export class RepeatCounter {
  private slots = new Uint32Array(2 * FIRST_SLOTS);
  private size = 0;
  private readonly repeats = new Map<number, number>();

  /** Notes a hash, of which the first 16 hex digits count, and returns how often it has occurred before. */
  count(hex: string): number {
    // A slot whose first half is zero is free.
    const high = parseInt(hex.slice(0, 8), 16) || 1;
    const low = parseInt(hex.slice(8, 16), 16);
    if (this.add(high, low)) {
      if (++this.size > this.slots.length * 0.4) this.grow();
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
    const mask = slots.length - 1;
    for (let at = (low << 1) & mask; ; at = (at + 2) & mask) {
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
