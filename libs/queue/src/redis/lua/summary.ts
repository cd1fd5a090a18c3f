import { PREVIEW_BYTES } from '../../options.js';
import { HEADER } from './header.js';
import { luaModule } from './module.js';

/** What the inspector shows of a message. `readSummary` is the other side. */
export const SUMMARY = luaModule(
  [HEADER],
  String.raw`
local Summary = {}

-- The failure is JSON, or false.
function Summary.of(shard, message, failure, finished_at)
  local payload, is_detached = Header.payload(message), message.body ~= ''
  return {
    message.id, tonumber(message.at) or 0, tonumber(message.due) or 0, tonumber(message.attempts) or 0,
    tonumber(message.priority) or 0, message.group, failure, is_detached and Header.body_size(message) or #payload,
    payload:sub(1, ${PREVIEW_BYTES}), is_detached and call('HEXISTS', shard.keys.bodies, message.body) == 0,
    finished_at or false,
  }
end
`,
);

export interface StoredError {
  name: string;
  message: string;
  stack?: string;
  /** The message or the stack was longer than what is kept. */
  cut?: true;
}

export interface MessageSummary {
  /** It is '' for a plain element that no listener has claimed yet. */
  id: string;
  enqueuedAt: number;
  /** It is null for a message that was never delayed. */
  dueAt: number | null;
  /** How many attempts have failed. */
  attempts: number;
  priority: number;
  group: string | null;
  /** The error of the last failed attempt. */
  error: StoredError | null;
  /** The size of the whole payload. */
  bytes: number;
  /** The start of the payload, as text. */
  preview: string;
  previewCut: boolean;
  /** Only the preview is left: the payload is large, and its message is done or was another client's invalid push. */
  payloadLost: boolean;
  /** For a message that is done. */
  finishedAt?: number;
}

export type RawSummary = [
  string,
  number,
  number,
  number,
  number,
  string,
  string | null,
  number,
  string,
  1 | null,
  number | null,
];

export function readSummary(raw: RawSummary): MessageSummary {
  const [id, enqueuedAt, dueAt, attempts, priority, group, failure, bytes, preview, isLost, finishedAt] = raw;
  return {
    id,
    enqueuedAt,
    dueAt: dueAt || null,
    attempts,
    priority,
    group: group || null,
    error: failure ? (JSON.parse(failure) as StoredError) : null,
    bytes,
    preview,
    previewCut: bytes > PREVIEW_BYTES,
    payloadLost: isLost === 1,
    ...(finishedAt !== null && { finishedAt }),
  };
}
