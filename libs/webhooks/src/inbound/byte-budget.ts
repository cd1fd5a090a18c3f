/** Bytes that requests take turns to hold. Whoever fits goes first, so a large body delays no smaller one. */
export class ByteBudget {
  private readonly waiting = new Set<{ bytes: number; grant: () => void }>();

  constructor(private free: number) {}

  /** Calls `grant` once the bytes are reserved. The function returned gives them back, or stops the wait. */
  reserve(bytes: number, grant: () => void): () => void {
    const wish = { bytes, grant };
    this.waiting.add(wish);
    this.admit();
    return () => {
      if (this.waiting.delete(wish)) return;
      this.free += bytes;
      this.admit();
    };
  }

  private admit(): void {
    for (const wish of this.waiting) {
      if (wish.bytes > this.free) continue;
      this.free -= wish.bytes;
      this.waiting.delete(wish);
      wish.grant();
    }
  }
}
