/** Keeps events from being shown while a failover of MySQL could still undo them. `Commits` provides it. */
export abstract class ConfirmedReads {
  abstract readConfirmed<Page extends { cursor: string }>(
    after: string,
    read: () => Promise<Page>,
  ): Promise<Page>;
}
