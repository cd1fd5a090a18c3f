import type { Outgoing } from './call-queue.js';
import type { CursorColumn } from './feed.js';
import type { Attempted, Progress } from './progress-statements.js';

/** A page waits this long for its calls to end, so that most deliveries are written only once. */
const LONGEST_UNSAVED_MS = 1000;
const MAX_PAGES = 100;
const MAX_DELIVERIES = 3000;

/** A page of a feed whose deliveries have no rows yet. */
interface Page {
  deliveries: Outgoing[];
  column: CursorColumn;
  cursor: string;
  /** When it is saved even if some of its calls have not ended, by `performance.now()`. */
  saveBy: number;
}

/** What an endpoint's worker knows and MySQL does not yet: new deliveries, and the outcomes of calls. */
export class UnsavedDeliveries {
  /** The event ids of the rows that are in memory. MySQL shows those as due, so a fetch must leave them out. */
  readonly held = new Set<string>();
  private readonly pages: Page[] = [];
  private finished: Attempted[] = [];

  get hasPages(): boolean {
    return this.pages.length > 0;
  }

  get outcomes(): number {
    return this.finished.length;
  }

  get isFull(): boolean {
    const count = this.pages.reduce((sum, { deliveries }) => sum + deliveries.length, 0);
    return count >= MAX_DELIVERIES || this.pages.length >= MAX_PAGES;
  }

  addPage(column: CursorColumn, cursor: string, deliveries: Outgoing[], waitsForCalls: boolean): void {
    const saveBy = waitsForCalls ? performance.now() + LONGEST_UNSAVED_MS : 0;
    this.pages.push({ deliveries, column, cursor, saveBy });
  }

  addOutcome(delivery: Attempted): void {
    this.finished.push(delivery);
  }

  /** The cursors in MySQL stay before these pages, so the next worker reads them again. */
  dropPages(): void {
    this.pages.length = 0;
  }

  /** Removes and gives what is to be saved now. With `waitForCalls`, a young page whose calls go on is left for later. */
  take(waitForCalls: boolean): Pick<Progress, 'added' | 'cursors' | 'attempted'> {
    const mustWait = ({ deliveries, saveBy }: Page): boolean =>
      waitForCalls && performance.now() <= saveBy && deliveries.some(({ outcome }) => !outcome);
    // A cursor cannot skip a page, so pages are taken from the oldest on.
    const firstWaiting = this.pages.findIndex(mustWait);
    const pages = this.pages.splice(0, firstWaiting < 0 ? Infinity : firstWaiting);
    const added = pages.flatMap(({ deliveries }) => deliveries);
    for (const delivery of added) {
      delivery.row = 'new';
      if (delivery.started && !delivery.outcome) {
        delivery.row = 'saved';
        this.held.add(delivery.event_id);
      }
    }

    const attempted = this.finished.filter(({ row }) => row !== 'none');
    this.finished = this.finished.filter(({ row }) => row === 'none');
    for (const { event_id } of attempted) this.held.delete(event_id);
    return { added, attempted, cursors: new Map(pages.map(({ column, cursor }) => [column, cursor])) };
  }
}
