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
