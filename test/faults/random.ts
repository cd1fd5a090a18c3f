/** A well-mixed 32-bit number that depends on nothing but its two inputs. */
export function mix(seed: number, index: number): number {
  let bits = Math.imul(seed, 0x9e3779b1) + index;
  bits = Math.imul(bits ^ (bits >>> 16), 0x21f0aaad);
  bits = Math.imul(bits ^ (bits >>> 15), 0x735a2d97);
  return (bits ^ (bits >>> 15)) >>> 0;
}

/** Choices that a seed repeats. */
export class Random {
  private draws = 0;

  constructor(private readonly seed: number) {}

  /** Both ends included. */
  between(least: number, most: number): number {
    return least + (mix(this.seed, this.draws++) % (most - least + 1));
  }

  percent(chance: number): boolean {
    return this.between(1, 100) <= chance;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)];
  }

  shuffle<T>(items: readonly T[]): T[] {
    const rest = [...items];
    return items.map(() => rest.splice(this.between(0, rest.length - 1), 1)[0]);
  }

  /** For a task whose number of draws depends on timing, so that it shifts no other's. */
  fork(): Random {
    return new Random(mix(this.seed, this.draws++));
  }
}
