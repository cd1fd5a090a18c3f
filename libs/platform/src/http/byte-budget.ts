interface Reservation {
  bytes: number;
  onGranted: () => void;
}

/** A number of bytes that requests share. The smallest waiting request goes first, so large ones cannot delay it. */
export class ByteBudget {
  private readonly waiting: Reservation[] = [];

  constructor(private free: number) {}

  get hasWaiters(): boolean {
    return this.waiting.length > 0;
  }

  /** Takes the bytes if they are free now. The caller gives them back with `release`. */
  tryTake(bytes: number): boolean {
    if (bytes > this.free) return false;
    this.free -= bytes;
    return true;
  }

  release(bytes: number): void {
    this.free += bytes;
    while (this.hasWaiters && this.tryTake(this.waiting[0].bytes)) this.waiting.shift()!.onGranted();
  }

  /** Calls `onGranted` once the bytes are taken. The returned function gives them back, or ends the wait. */
  reserve(bytes: number, onGranted: () => void): () => void {
    const reservation = { bytes, onGranted };
    this.waiting.splice(this.waiting.findLastIndex((other) => other.bytes <= bytes) + 1, 0, reservation);
    this.release(0);
    return () => {
      const place = this.waiting.indexOf(reservation);
      if (place < 0) this.release(bytes);
      else this.waiting.splice(place, 1);
    };
  }
}
