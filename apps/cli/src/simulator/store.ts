import { randomBytes } from 'node:crypto';
import { appendFileSync, readFileSync } from 'node:fs';

/** A simulator's objects by their ids, oldest first. With a file, they last over a restart. */
export class Store<Item extends { id: string }> {
  private readonly byId = new Map<string, Item>();
  private readonly groups = new Map<string, Item[]>();

  constructor(
    /** Names the groups that an object is listed in. They must not change later. */
    private readonly groupsOf: (item: Item) => string[],
    private readonly file?: string,
  ) {
    if (!file) return;
    const saved = readFileSync(file, { encoding: 'utf8', flag: 'a+' })
      .split('\n')
      .filter((line) => line.endsWith('};'))
      .map((line) => JSON.parse(line.slice(0, -1)) as Item);
    for (const item of new Map(saved.map((state) => [state.id, state])).values()) this.add(item);
  }

  get(id: string | null | undefined): Item | undefined {
    return this.byId.get(id ?? '');
  }

  group(name: string): Item[] {
    return [...(this.groups.get(name) ?? [])];
  }

  /** Keeps a new object, or the change of a known one. */
  save(item: Item): void {
    if (!this.byId.has(item.id)) this.add(item);
    // The line break comes first, so that a line cut short by a crash damages no other.
    if (this.file) appendFileSync(this.file, `\n${JSON.stringify(item)};`);
  }

  private add(item: Item): void {
    this.byId.set(item.id, item);
    for (const name of this.groupsOf(item)) {
      if (!this.groups.get(name)?.push(item)) this.groups.set(name, [item]);
    }
  }
}

export function newId(prefix: string): string {
  return `${prefix}_${randomBytes(12).toString('hex')}`;
}
