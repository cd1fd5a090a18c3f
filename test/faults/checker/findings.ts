export const RULES = {
  lost: 'Each acknowledged request has a row',
  doubled: 'Nothing has two rows',
  altered: 'Each row equals what was sent, in every field',
  invented: 'A refused request has no row, and no row lacks a request',
  answers: 'Each answer is the right one or a 503, and a key keeps its id',
  goesOn: 'Where intake goes on, no kind of request gets only 503s',
  charges: "At most one charge each, and a status that agrees with the provider's",
  captures: 'A payment is captured or canceled at most once, and the provider holds the same amount',
  refunds: "Refunds equal the provider's, one for one, and never exceed what was captured",
  rejections: 'An accepted refund is made, unless its amount is not left',
  events: 'Each event reached each subscriber, and none came without its row',
  cursor: 'A cursor brings each event once, and the log still holds it as it was told',
  erasures: 'An erased payer stays erased',
  totals: 'The totals and the sums of movements equal the rows',
  suspect: 'No suspect period opens',
  deadLetters: 'No message is a dead letter',
  drained: 'The queues drain within the deadline after healing',
  redelivered: 'A rolling restart redelivers nothing',
  crashed: 'No process ends by itself',
  fired: 'Each fault really fired, and the system came back from it',
};

export type Rule = keyof typeof RULES;

const EXAMPLES = 5;

/** The broken rules, each with a count and the first few cases. */
export class Findings {
  readonly broken: Partial<Record<Rule, { count: number; examples: string[] }>> = {};

  add(rule: Rule, ...examples: string[]) {
    for (const example of examples) {
      const finding = (this.broken[rule] ??= { count: 0, examples: [] });
      if (finding.count++ < EXAMPLES) finding.examples.push(example);
    }
  }
}
