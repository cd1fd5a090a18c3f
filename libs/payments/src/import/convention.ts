import { ImportProblem, quoted, type SettlingOption } from './import-problem.js';

/** A cell has settled a convention that cells above it were waiting for, so the file has to be read again. */
export class ConventionSettled extends Error {}

/** One of two ways of writing, which holds for a whole file. An option settles it, or a cell that has one reading. */
export class Convention<Choice extends string> {
  private settledBy: string;
  private hadDoubts = false;

  constructor(
    private readonly option: SettlingOption,
    /** What each choice means, in words that fit "it has …". */
    private readonly meanings: Record<Choice, string>,
    private choice?: Choice,
  ) {
    this.settledBy = `${this.flag} says`;
  }

  /** The reading of a cell that fits the file. A cell that `provesNothing` needs the convention to be known. */
  choose<Value>(
    readings: Partial<Record<Choice, Value>>,
    text: string,
    line: number,
    provesNothing = false,
  ): Value | ImportProblem {
    const known = this.choice && readings[this.choice];
    if (known !== undefined) return known as Value;
    const choices = Object.keys(this.meanings) as Choice[];
    const [one, other] = choices.map((choice) => readings[choice]);
    if (one === other && !provesNothing) return one as Value;
    const fitting = choices[one === undefined ? 1 : 0];
    if (this.choice) {
      const expected = `${this.settledBy} that the file has ${this.meanings[this.choice]}`;
      return new ImportProblem(`${quoted(text)} has ${this.meanings[fitting]}, but ${expected}`, this.option);
    }
    if (provesNothing || (one !== undefined && other !== undefined)) {
      this.hadDoubts = true;
      const ways = choices.map((choice) => `${this.meanings[choice]} (${this.flag} ${choice})`).join(' or ');
      return new ImportProblem(`${quoted(text)} is ambiguous: say whether it has ${ways}`, this.option);
    }
    [this.choice, this.settledBy] = [fitting, `${quoted(text)} on line ${line} shows`];
    if (this.hadDoubts) throw new ConventionSettled();
    return readings[fitting] as Value;
  }

  private get flag(): string {
    return `--${this.option.replace('_', '-')}`;
  }
}
