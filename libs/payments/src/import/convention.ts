import { ImportProblem, quoted, type SettlingOption } from './import-problem.js';

/** A cell has narrowed a convention that cells above it were waiting for, so the file has to be read again. */
export class ConventionSettled extends Error {}

/** One of several ways of writing, which holds for a whole file. An option settles it, or the cells that rule out the rest. */
export class Convention<Choice extends string> {
  private possible: Choice[];
  private settledBy = 'the import was told';
  private hadDoubts = false;

  constructor(
    private readonly option: SettlingOption,
    /** What each choice means, in words that fit "it has …". */
    private readonly meanings: Record<Choice, string>,
    given?: Choice,
  ) {
    this.possible = given ? [given] : (Object.keys(meanings) as Choice[]);
  }

  /** The reading of a cell that fits the file. */
  choose<Value>(readings: Partial<Record<Choice, Value>>, text: string, line: number): Value | ImportProblem {
    const settled = this.possible.length === 1 ? readings[this.possible[0]] : undefined;
    if (settled !== undefined) return settled;
    const fitting = this.possible.filter((choice) => readings[choice] !== undefined);
    if (fitting.length === 0) return this.contradiction(readings, text);
    if (fitting.length < this.possible.length) {
      [this.possible, this.settledBy] = [fitting, `${quoted(text)} on line ${line} shows`];
      if (this.hadDoubts) {
        this.hadDoubts = false;
        throw new ConventionSettled();
      }
    }
    const value = readings[fitting[0]] as Value;
    if (fitting.every((choice) => readings[choice] === value)) return value;
    this.hadDoubts = true;
    const detail = `${quoted(text)} is ambiguous: say whether it has ${this.describe(fitting)}`;
    return new ImportProblem(detail, this.option, fitting);
  }

  private contradiction(readings: Partial<Record<Choice, unknown>>, text: string): ImportProblem {
    const own = (Object.keys(this.meanings) as Choice[]).filter((choice) => readings[choice] !== undefined);
    const expected = `${this.settledBy} that the file has ${this.describe(this.possible)}`;
    return new ImportProblem(`${quoted(text)} has ${this.describe(own)}, but ${expected}`, this.option);
  }

  private describe(choices: Choice[]): string {
    return choices.map((choice) => this.meanings[choice]).join(' or ');
  }
}
