import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { setFlagsFromString } from 'node:v8';
import { collectAllGarbage } from '#platform';

const MANY_WAITING = 500;
const FEW_WAITING = 100;

/**
 * V8 keeps about 60 MB of room for garbage, which makes intake faster. While many requests wait, they need that
 * room more. They are counted as they arrive, because a burst takes its memory before any of it has begun to wait.
 * This sets flags of the whole process, so it is only for a gateway that has a process to itself.
 *
 * Measured gain: 161 MB in place of 226 MB while 5,000 requests wait.
 */
export function saveMemoryWhileManyWait(server: Server): void {
  let waiting = 0;
  let isSaving = false;
  const onAnswered = (): void => {
    if (--waiting <= FEW_WAITING && isSaving) setSaving((isSaving = false));
  };
  server.on('request', (request: IncomingMessage, response: ServerResponse) => {
    // A response that stands behind another on its connection has no socket, and may never be closed.
    if (request.headers.prefer === undefined || response.socket === null) return;
    response.on('close', onAnswered);
    if (++waiting >= MANY_WAITING && !isSaving) setSaving((isSaving = true));
  });
}

function setSaving(isSaving: boolean): void {
  setFlagsFromString(isSaving ? '--optimize-for-size' : '--no-optimize-for-size');
  setFlagsFromString(`--heap-growing-percent=${isSaving ? 5 : 30}`);
  // Whatever waits survives, which V8 would answer by doubling the young generation again.
  setFlagsFromString(`--semi-space-growth-factor=${isSaving ? 1 : 2}`);
  // The flags take effect only with the next full collection.
  if (isSaving) collectAllGarbage();
}
