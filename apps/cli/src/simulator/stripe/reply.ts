import type { Fault, Reply } from '../scenario.js';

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

/** Stripe saves no result under the key of a request that fails validation. */
export function badParameter(code: string, message: string, param: string): Reply {
  return { ...invalidRequest(400, code, message, param), unsaved: true };
}

export function unexpectedState({ status }: { status: string }): Reply {
  return invalidRequest(400, 'payment_intent_unexpected_state', `The PaymentIntent's status is ${status}`);
}

export function faultReply(fault: Exclude<Fault, 'timeout'>): Reply {
  if (fault === 409) return invalidRequest(409, 'idempotency_key_in_use', 'Another request has this key');
  if (fault === 429) return invalidRequest(429, 'rate_limit', 'Too many requests');
  return errorReply(500, 'api_error', 'Something went wrong');
}
