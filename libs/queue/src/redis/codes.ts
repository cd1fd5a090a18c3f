/** Every letter that stands for something in Redis or in a script's request. Scripts use the same names. */
export const Code = {
  /** A message's payload, in its header. `malformed` is an element that only started like an envelope. */
  kind: { json: 'j', bytes: 'b', plain: 'p', malformed: 'x' },
  /** Starts a header's mark: the producer chose the id, the message has a job that shows its data, or both. */
  mark: { chosen: '#', tracked: '~', chosenAndTracked: '*' },
  /** What is known of an id that a producer chose. */
  marker: { waiting: 'w', done: 'd', dead: 'x' },
  /** What a push did with a message. */
  verdict: { pushed: 'p', duplicate: 'd', conflict: 'c', skipped: 's' },
  /** A message's place in a claim. `canceled` is still running, but its outcome will not count. */
  place: { open: '.', settled: '-', canceled: '!' },
  /** What a consumer reports for a place. `acked`, `remembered` and `keptPlain` spare Redis from reading the message. */
  outcome: {
    none: '.',
    acked: 'a',
    remembered: 'i',
    finished: 'f',
    kept: 'k',
    keptPlain: 'j',
    discarded: 'd',
    returned: 'r',
    detailed: 'x',
  },
  /** The first letter of a field in the `details` hash. The id follows. */
  detail: {
    failure: 'e',
    progress: 'p',
    result: 'r',
    canceled: 'c',
    copy: 'm',
    job: 'j',
    trace: 't',
    late: 'l',
    replaced: 'u',
  },
} as const;
