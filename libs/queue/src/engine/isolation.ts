export interface Occupant {
  /** Runs nothing, and has no claim on its way. */
  readonly isIdle: boolean;
  nudge(): void;
}

/**
 * Finds the message that kills its process. A process runs one suspect at a time, beside its other work.
 * On the suspect's last chance all other work stops first, so only a message that died alone is blamed.
 */
export class Isolation {
  private user?: Occupant;
  private alone = false;

  constructor(private readonly occupants: Occupant[]) {}

  /** Whether ordinary messages have to wait. */
  get isClearing(): boolean {
    return this.alone;
  }

  /** Whether the occupant may take a suspect now. No other may until it leaves. */
  enter(occupant: Occupant, alone: boolean): boolean {
    if (this.user && this.user !== occupant) return false;
    this.user = occupant;
    this.setAlone(alone);
    return !alone || this.occupants.every(({ isIdle }) => isIdle);
  }

  leave(occupant: Occupant): void {
    if (this.user !== occupant) return;
    this.user = undefined;
    this.setAlone(false);
  }

  private setAlone(alone: boolean): void {
    if (this.alone && !alone) for (const occupant of this.occupants) occupant.nudge();
    this.alone = alone;
  }
}
