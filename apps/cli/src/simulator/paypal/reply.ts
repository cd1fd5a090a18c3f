import type { Fault, Reply } from '../scenario.js';

export function found(object: object, status = 200): Reply {
  return { status, body: structuredClone(object) };
}

export function errorReply(status: number, name: string, issue?: string): Reply {
  const details = issue ? [{ issue, description: `The simulator refuses this as ${issue}.` }] : [];
  return {
    status,
    body: { name, message: 'The request could not be performed.', debug_id: 'simulated', details },
  };
}

export function unprocessable(issue: string): Reply {
  return errorReply(422, 'UNPROCESSABLE_ENTITY', issue);
}

export function notFound(): Reply {
  return errorReply(404, 'RESOURCE_NOT_FOUND', 'INVALID_RESOURCE_ID');
}

export function faultReply(fault: Exclude<Fault, 'timeout'>): Reply {
  if (fault === 409) return errorReply(409, 'RESOURCE_CONFLICT', 'PREVIOUS_REQUEST_IN_PROGRESS');
  return fault === 429 ? errorReply(429, 'RATE_LIMIT_REACHED') : errorReply(500, 'INTERNAL_SERVER_ERROR');
}
