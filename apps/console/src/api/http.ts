// Session storage ends with the tab, and no request sends it by itself as it would a cookie.
const KEY_ITEM = 'paybelt-admin-key';

// The gateway answers every read within 3 s. A change may take longer: a million replays, say.
const READ_TIMEOUT_MS = 5000;

/** Where the gateway is served, which behind a proxy need not be the root. This script lies in its `console/`. */
export const GATEWAY = new URL('..', import.meta.url);

/** Has the gateway answer with the outcome of a change, if that comes soon. */
export const WAIT = { prefer: 'wait=10' };

export type Query = Record<string, string | string[] | undefined>;

class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function hasStatus(error: unknown, ...statuses: number[]): boolean {
  return error instanceof ApiError && statuses.includes(error.status);
}

export function isRefusal(error: unknown): boolean {
  return hasStatus(error, 401, 403);
}

export function storedKey(): string | null {
  return sessionStorage.getItem(KEY_ITEM);
}

export function storeKey(key: string | null): void {
  if (key === null) sessionStorage.removeItem(KEY_ITEM);
  else sessionStorage.setItem(KEY_ITEM, key);
}

/** A template tag that encodes each value as one segment of a path. */
export function path(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

/** Adds the parameters that have a value. */
export function withQuery(url: string, query: Query): string {
  const [base, search] = url.split('?');
  const params = new URLSearchParams(search);
  for (const [name, values] of Object.entries(query)) {
    for (const value of [values].flat()) if (value) params.append(name, value);
  }
  return [base, params.toString()].filter(Boolean).join('?');
}

export async function get<Answer>(url: string): Promise<Answer> {
  return (await send(url, { signal: AbortSignal.timeout(READ_TIMEOUT_MS) })).json();
}

export async function change<Answer>(
  method: 'POST' | 'PATCH' | 'DELETE',
  url: string,
  body?: object,
  headers?: Record<string, string>,
): Promise<Answer> {
  const response = await send(url, {
    method,
    headers: { ...(body && { 'content-type': 'application/json' }), ...headers },
    body: body && JSON.stringify(body),
  });
  return (response.status === 204 ? undefined : await response.json()) as Answer;
}

/** Sends a file, and gives each line of the JSON answer as it arrives. */
export async function* upload<Line>(url: string, file: File, signal?: AbortSignal): AsyncGenerator<Line> {
  const headers = { accept: 'application/x-ndjson', 'content-type': 'text/csv' };
  const response = await send(url, { method: 'POST', headers, body: file, signal });
  const reader = response.body!.pipeThrough(new TextDecoderStream()).getReader();
  let unfinished = '';
  for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (unfinished + chunk.value).split('\n');
    unfinished = lines.pop()!;
    for (const line of lines) yield JSON.parse(line) as Line;
  }
}

/** A plain link could not carry the key. */
export async function download(url: string, fileName: string): Promise<void> {
  const href = URL.createObjectURL(await (await send(url, {})).blob());
  Object.assign(document.createElement('a'), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function send(url: string, request: RequestInit): Promise<Response> {
  const key = storedKey();
  const headers = { ...(key && { authorization: `Bearer ${key}` }), ...request.headers };
  const response = await fetch(new URL(`.${url}`, GATEWAY), { ...request, headers }).catch(() => {
    const doubt = request.method ? ', so it is not known whether this was done' : '';
    throw new ApiError(0, `The gateway does not answer${doubt}`);
  });
  if (response.ok) return response;
  const { detail } = (await response.json().catch(() => ({}))) as { detail?: string };
  throw new ApiError(response.status, detail ?? `The gateway answered ${response.status}`);
}
