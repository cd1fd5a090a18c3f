import type { Outgoing } from './call-queue.js';

/** A page waits this long for its calls to end, so that most deliveries are written only once. */
const LONGEST_UNSAVED_MS = 1000;

interface Page {
  deliveries: Outgoing[];
  cursor: string;
  readAt: number;
  /** False if the deliveries were not handed to the call queue, and only need rows. */
  isBeingSent: boolean;
}

/** The pages of the event log that a run has read, and whose deliveries have no rows yet. */
export class UnsavedPages {
  private readonly pages: Page[] = [];
  /** The number of deliveries. */
  size = 0;

  get isEmpty(): boolean {
    return this.pages.length === 0;
  }

  /** Whether some deliveries will be sent only after they have rows. */
  get hasBacklog(): boolean {
    return this.pages.some(({ isBeingSent, deliveries }) => !isBeingSent && deliveries.length > 0);
  }

  add(deliveries: Outgoing[], cursor: string, isBeingSent: boolean): void {
    this.pages.push({ deliveries, cursor, isBeingSent, readAt: performance.now() });
    this.size += deliveries.length;
  }

  /** Removes the pages that are ready for their rows, from the oldest on, since the cursor cannot skip one. */
  take(all: boolean): { deliveries: Outgoing[]; cursor?: string } {
    const isReady = ({ deliveries, readAt, isBeingSent }: Page): boolean =>
      all ||
      !isBeingSent ||
      performance.now() - readAt > LONGEST_UNSAVED_MS ||
      deliveries.every(({ outcome }) => outcome);
    const firstUnready = this.pages.findIndex((page) => !isReady(page));
    const taken = this.pages.splice(0, firstUnready < 0 ? Infinity : firstUnready);
    const deliveries = taken.flatMap((page) => page.deliveries);
    this.size -= deliveries.length;
    return { deliveries, cursor: taken.at(-1)?.cursor };
  }
}
