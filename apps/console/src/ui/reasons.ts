import { words } from './format.js';

const CLOSED = 'The connection was closed before an answer came';
const NO_ANSWER = 'No answer came in time';
const NO_SUCH_HOST = 'The host name was not found';
const UNTRUSTED = 'The certificate is not from a trusted authority';

/** The codes that are no words. Others, such as `card_declined`, read well without their underscores. */
const EXPLANATIONS: Record<string, string> = {
  body_erased: 'The webhook was erased before it could be sent',
  UND_ERR_SOCKET: CLOSED,
  ECONNRESET: CLOSED,
  EPIPE: CLOSED,
  ECONNREFUSED: 'The connection was refused',
  UND_ERR_CONNECT_TIMEOUT: 'No connection was made in time',
  UND_ERR_HEADERS_TIMEOUT: NO_ANSWER,
  UND_ERR_BODY_TIMEOUT: NO_ANSWER,
  ETIMEDOUT: NO_ANSWER,
  timeout: NO_ANSWER,
  ENOTFOUND: NO_SUCH_HOST,
  EAI_AGAIN: NO_SUCH_HOST,
  EHOSTUNREACH: 'The host cannot be reached',
  ENETUNREACH: 'The network cannot be reached',
  CERT_HAS_EXPIRED: 'The certificate has expired',
  DEPTH_ZERO_SELF_SIGNED_CERT: UNTRUSTED,
  SELF_SIGNED_CERT_IN_CHAIN: UNTRUSTED,
  UNABLE_TO_VERIFY_LEAF_SIGNATURE: UNTRUSTED,
  UNABLE_TO_GET_ISSUER_CERT_LOCALLY: UNTRUSTED,
  ERR_TLS_CERT_ALTNAME_INVALID: 'The certificate is for another host',
  address_not_allowed: 'The address is not public, and not in OUTBOUND_ALLOW_CIDRS',
  idempotency_key_reused: 'Its idempotency key belongs to another payment',
  superseded: 'A later payment for its order took its place',
  order_in_progress: 'Another payment for its order had no outcome yet',
  order_already_paid: 'Its order was paid already',
  never_received: 'The provider never received it',
};

/** A reason in an operator's words. Text that is no code, such as another operator's note, stays as it is. */
export function explain(reason: string): string;
export function explain(reason?: string | null): string | undefined;
export function explain(reason?: string | null): string | undefined {
  if (!reason) return undefined;
  if (Object.hasOwn(EXPLANATIONS, reason)) return EXPLANATIONS[reason];
  if (/^[a-z]+(_[a-z]+)*$/.test(reason)) return words(reason);
  if (/^(ERR_SSL|ERR_TLS)_\w+$/.test(reason)) return `No secure connection could be made (${reason})`;
  return /^(UND_ERR_|HPE_|ERR_)\w+$/.test(reason) ? `The call failed (${reason})` : reason;
}

/** Joins the notes of one step, without the empty ones and without saying anything twice. */
export function joinNotes(notes: (string | null | undefined | false)[]): string {
  return [...new Set(notes.filter(Boolean))].join(' · ');
}
