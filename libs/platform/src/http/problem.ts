import type { FieldError } from '../input/validate-dto.js';

export interface ProblemExtras {
  errors?: FieldError[];
  headers?: Record<string, string>;
}

/** Thrown by a route, and answered as RFC 9457 `application/problem+json`. */
export class Problem extends Error {
  override name = 'Problem';
  readonly errors?: FieldError[];
  readonly headers?: Record<string, string>;

  constructor(
    readonly status: number,
    detail: string,
    { errors, headers }: ProblemExtras = {},
  ) {
    super(detail);
    this.errors = errors;
    this.headers = headers;
  }
}
