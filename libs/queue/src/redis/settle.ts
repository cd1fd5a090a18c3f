/** Why a message failed: its cause in a few general words, and the error as JSON. */
export interface Failure {
  label: string;
  failure: string;
}

/** The outcomes that need more than a letter. `junk` marks a dead letter that another client pushed and that is invalid. */
export type Detail =
  | { snooze: number }
  | { snoozeUntil: number }
  | { restGroup: number }
  | { result: string; progress?: string; isPlain: boolean }
  | { retry: number; failure: string }
  | (Failure & { junk?: boolean });

/** A result or a progress, as JSON. */
export type Note = { place: number; id: string } & ({ result: string } | { progress: string });

/** What a consumer tells Redis about one claim. Places count from 1. */
export interface Settlement {
  claim: number;
  /** A `Code.outcome` for each message. Where they run out, the rest are returned. */
  outcomes: string;
  /** In order: an id and its marker for each `remembered` outcome, and an id and its result for each `keptPlain` one. */
  ids?: string[];
  /** If the claim counts against its groups' limits, the group of each message that is acked or remembered, and otherwise ''. */
  groups?: string[];
  /** By place, for each `detailed` or `kept` outcome. */
  details?: Record<number, Detail>;
  notes?: Note[];
}
