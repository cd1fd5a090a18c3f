import type { Fault } from './scripts.js';

export interface Reply {
  status: number;
  body: object;
  replayed?: true;
  /** The caller never gets this reply. */
  lost?: true;
  /** The request never reached the idempotency layer, so its key stays free. */
  unsaved?: true;
}

export function found(object: object): Reply {
  return { status: 200, body: structuredClone(object) };
}

export function errorReply(status: number, type: string, message: string, details: object = {}): Reply {
  return { status, body: { error: { type, message, ...details } } };
}

export function invalidRequest(status: number, code: string, message: string, param?: string): Reply {
  return errorReply(status, 'invalid_request_error', message, { code, param });
}

export function missing(what: string, id: string | null, param: string, status = 404): Reply {
  return { ...invalidRequest(status, 'resource_missing', `No such ${what}: '${id}'`, param), unsaved: true };
}

export function faultReply(fault: Fault, reply: Reply = found({})): Reply {
  if (fault === 'timeout') return { ...reply, lost: true };
  if (fault === 409) return invalidRequest(409, 'idempotency_key_in_use', 'Another request has this key');
  if (fault === 429) return invalidRequest(429, 'rate_limit', 'Too many requests');
  return errorReply(500, 'api_error', 'Something went wrong');
}
