export interface FieldError {
  /** A JSON Pointer into the input. */
  pointer: string;
  detail: string;
}

export interface PaybeltErrorOptions extends ErrorOptions {
  /** The message may repeat what a client sent, so the client sees it and the log does not. */
  quotesInput?: boolean;
  /** Stable and for programs, such as `idempotency_key_reused`. By default the answer's status gives it. */
  code?: string;
}

/**
 * The base of Paybelt's own errors, whose messages are logged. The subclasses below say what kind of
 * failure it was, and the gateway's exception filter chooses the HTTP status for each.
 */
export class PaybeltError extends Error {
  readonly quotesInput: boolean;
  readonly code?: string;

  constructor(message: string, { quotesInput = false, code, ...options }: PaybeltErrorOptions = {}) {
    super(message, options);
    this.name = new.target.name;
    this.quotesInput = quotesInput;
    if (code) this.code = code;
  }
}

/** The input is malformed. The message is assumed to quote it. */
export class InvalidInputError extends PaybeltError {
  readonly errors?: FieldError[];

  constructor(message: string, { errors, ...options }: PaybeltErrorOptions & { errors?: FieldError[] } = {}) {
    super(message, { quotesInput: true, ...options });
    this.errors = errors;
  }

  /** Takes its message from the first of the errors. */
  static forFields(errors: FieldError[]): InvalidInputError {
    const [{ pointer, detail }] = errors;
    const namesItsField = !pointer.includes('/', 1) && !detail.startsWith('must ');
    const first = pointer === '' ? `The body ${detail}` : namesItsField ? detail : `${pointer}: ${detail}`;
    return new InvalidInputError(errors.length > 1 ? `${first} (and ${errors.length - 1} more)` : first, {
      errors,
    });
  }
}

/** The client is known, and may not do this. */
export class ForbiddenError extends PaybeltError {}

export class NotFoundError extends PaybeltError {}

/** The object's present state does not allow the change. */
export class ConflictError extends PaybeltError {}

/** The input is well formed but can never be carried out, such as a second payment under one key. */
export class UnprocessableError extends PaybeltError {
  readonly errors?: FieldError[];

  constructor(message: string, { errors, ...options }: PaybeltErrorOptions & { errors?: FieldError[] } = {}) {
    super(message, options);
    this.errors = errors;
  }
}

export class TooLargeError extends PaybeltError {}

/** The same request may succeed later. */
export class UnavailableError extends PaybeltError {
  readonly retryAfterSeconds: number;

  constructor(
    message: string,
    { retryAfterSeconds = 1, ...options }: PaybeltErrorOptions & { retryAfterSeconds?: number } = {},
  ) {
    super(message, options);
    this.retryAfterSeconds = retryAfterSeconds;
  }
}
