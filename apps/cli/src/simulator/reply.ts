export interface Reply {
  status: number;
  body: object;
  replayed?: true;
  /** The request has had its effect, but the caller never hears of it. */
  lost?: true;
  /** The request never reached the idempotency layer, so its key stays free. */
  unsaved?: true;
}

export function errorReply(status: number, type: string, message: string, details: object = {}): Reply {
  return { status, body: { error: { type, message, ...details } } };
}

export function invalidRequest(status: number, code: string, message: string, param?: string): Reply {
  return errorReply(status, 'invalid_request_error', message, { code, param });
}
