import type { FieldError } from '../errors.js';

export interface ProblemExtras {
  code?: string;
  errors?: FieldError[];
  headers?: Record<string, string>;
}

/** An answer in RFC 9457's `application/problem+json`. Only HTTP code throws it, for a status that no domain error maps to. */
export class Problem extends Error {
  override name = 'Problem';
  readonly code?: string;
  readonly errors?: FieldError[];
  readonly headers?: Record<string, string>;

  constructor(
    readonly status: number,
    detail: string,
    { code, errors, headers }: ProblemExtras = {},
  ) {
    super(detail);
    this.code = code;
    this.errors = errors;
    this.headers = headers;
  }
}
