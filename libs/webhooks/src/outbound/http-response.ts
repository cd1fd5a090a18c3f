const STATUS_LINE = /^(?:\r?\n)*HTTP\/1\.([01]) (\d{3})/;
const END_OF_HEAD = /\n\r?\n/;
const USED_HEADER = /\n(content-length|transfer-encoding|connection|retry-after):([^\r\n]*)/gi;
const CHUNK_SIZE = /^([0-9a-f]{1,8})(?:[; \t][^\r]*)?$/i;
const STATUSES_WITHOUT_BODY = [204, 304];

export interface HttpResponse {
  statusCode: number;
  retryAfter?: string;
  /** As much as has come, with one character for each byte. */
  body: string;
  /** False until the body's end has come. A body of unknown length ends with its connection. */
  isComplete: boolean;
  /** True only if nothing that follows on the connection can be taken for a part of the next response. */
  isReusable: boolean;
}

/**
 * Reads what has come of an HTTP/1.1 response, given as Latin-1. It passes over `1xx` responses, and gives undefined
 * until the head of the final one is whole.
 */
export function parseResponse(text: string): HttpResponse | 'malformed' | undefined {
  for (;;) {
    const end = END_OF_HEAD.exec(text);
    if (!end) return undefined;
    const [head, rest] = [text.slice(0, end.index), text.slice(end.index + end[0].length)];
    const [, minorVersion, status] = STATUS_LINE.exec(head) ?? [];
    if (!status) return 'malformed';
    if (status[0] !== '1') return finalResponse(Number(status), minorVersion === '1', head, rest);
    text = rest;
  }
}

function finalResponse(statusCode: number, isPersistent: boolean, head: string, rest: string): HttpResponse {
  const headers: Partial<Record<string, string>> = {};
  for (let found; (found = USED_HEADER.exec(head));) {
    const [name, value] = [found[1].toLowerCase(), found[2].trim()];
    headers[name] = name in headers ? `${headers[name]}, ${value}` : value;
  }
  const { 'content-length': length, 'transfer-encoding': encoding, connection = '' } = headers;
  let [body, end] = [rest, Infinity];
  if (STATUSES_WITHOUT_BODY.includes(statusCode)) {
    [body, end] = ['', 0];
  } else if (encoding !== undefined) {
    if (/chunked$/i.test(encoding)) [body, end] = readChunks(rest);
  } else if (length !== undefined && /^\d+$/.test(length)) {
    [body, end] = [rest.slice(0, Number(length)), Number(length)];
  }
  return {
    statusCode,
    retryAfter: headers['retry-after'],
    body,
    isComplete: rest.length >= end,
    isReusable: rest.length === end && isPersistent && !/close/i.test(connection),
  };
}

/** The body so far, and where in `text` the response ends: at Infinity if it has not yet, and at 0 if it is broken. */
function readChunks(text: string): [body: string, end: number] {
  let body = '';
  for (let start = 0; ;) {
    const lineEnd = text.indexOf('\r\n', start);
    if (lineEnd < 0) return [body, Infinity];
    const size = parseInt(CHUNK_SIZE.exec(text.slice(start, lineEnd))?.[1] ?? '', 16);
    if (Number.isNaN(size)) return [body, 0];
    if (size === 0) {
      const trailersEnd = text.indexOf('\r\n\r\n', lineEnd);
      return [body, trailersEnd < 0 ? Infinity : trailersEnd + 4];
    }
    body += text.slice(lineEnd + 2, lineEnd + 2 + size);
    start = lineEnd + 2 + size + 2;
  }
}
