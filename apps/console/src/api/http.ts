// Session storage ends with the tab, and no request sends it by itself as it would a cookie.
const KEY_ITEM = 'paybelt-admin-key';

// The gateway answers every read within 3 s. A change may take longer: a million replays, say.
const READ_TIMEOUT_MS = 5000;

class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function isRefusal(error: unknown): boolean {
  return error instanceof ApiError && (error.status === 401 || error.status === 403);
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

export function withQuery(base: string, query: Record<string, string | undefined>): string {
  const url = new URL(base, location.origin);
  for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
  return url.pathname + url.search;
}

export async function call<Answer>(method: string, url: string, body?: object): Promise<Answer> {
  const response = await send(
    method,
    url,
    body,
    method === 'GET' ? AbortSignal.timeout(READ_TIMEOUT_MS) : undefined,
  );
  return (response.status === 204 ? undefined : await response.json()) as Answer;
}

/** A plain link could not carry the key. */
export async function download(url: string, fileName: string): Promise<void> {
  const href = URL.createObjectURL(await (await send('GET', url)).blob());
  Object.assign(document.createElement('a'), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

async function send(method: string, url: string, body?: object, signal?: AbortSignal): Promise<Response> {
  const key = storedKey();
  const headers = {
    ...(key && { authorization: `Bearer ${key}` }),
    ...(body && { 'content-type': 'application/json' }),
  };
  const response = await fetch(url, { method, headers, body: body && JSON.stringify(body), signal }).catch(
    () => {
      throw new ApiError(0, 'The gateway does not answer');
    },
  );
  if (response.ok) return response;
  const { detail } = (await response.json().catch(() => ({}))) as { detail?: string };
  throw new ApiError(response.status, detail ?? `The gateway answered ${response.status}`);
}
