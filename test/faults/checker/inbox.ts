/** The events that one subscriber has had at least once, by type and subject. */
export class Inbox {
  private readonly subjects = new Map<string, Set<string>>();

  constructor(
    readonly name: string,
    /** All, if absent. */
    private readonly types?: string[],
  ) {}

  add(type: string, subject: string) {
    if (!this.subjects.get(type)?.add(subject)) this.subjects.set(type, new Set([subject]));
  }

  has(type: string, subject: string): boolean {
    return this.subjects.get(type)?.has(subject) ?? false;
  }

  /** Crosses an event off. False if this subscriber should have it and has not. */
  take(type: string, subject: string): boolean {
    return this.types?.includes(type) === false || this.subjects.get(type)?.delete(subject) === true;
  }

  rest(): string[] {
    return [...this.subjects].flatMap(([type, subjects]) =>
      [...subjects].map((subject) => `${type} of ${subject}`),
    );
  }
}

/** Crosses an event off everywhere, and says who lacks it. An `optional` one must have reached all or none. */
export function takeEvent(
  inboxes: Inbox[],
  type: string,
  subject: string,
  { optional = false } = {},
): string[] {
  if (optional && !inboxes.some((inbox) => inbox.has(type, subject))) return [];
  return inboxes.flatMap((inbox) =>
    inbox.take(type, subject) ? [] : `${inbox.name} lacks ${type} of ${subject}`,
  );
}
