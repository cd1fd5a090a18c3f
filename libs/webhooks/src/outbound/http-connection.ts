import type { OnReadOpts, Socket } from 'node:net';
import { type HttpResponse, parseResponse } from './http-response.js';

const KEPT_RESPONSE_BYTES = 500;
const READ_RESPONSE_BYTES = 65_536;
/** Many servers close a connection after five idle seconds, and a call that meets that close fails. */
const LONGEST_IDLE_MS = 4000;
/** Each read is copied out at once, so all connections share this. */
const READ_BUFFER = Buffer.allocUnsafe(READ_RESPONSE_BYTES);

export interface Outcome {
  /** By `performance.now()`. */
  startedAt: number;
  durationMs: number;
  statusCode?: number;
  retryAfter?: string;
  /** Why there was no answer. */
  error?: string;
  /** The start of a refusal. */
  response?: string;
}

export function isSuccess(statusCode: number | null | undefined): boolean {
  return statusCode != null && statusCode >= 200 && statusCode < 300;
}

/**
 * One keep-alive connection, with one request at a time. A delivery needs only a status and the start of a refusal,
 * and a general HTTP client takes a quarter of a processor's time to give that.
 */
export class HttpConnection {
  private readonly socket: Socket;
  /** Ends a call that is not over in time, however its answer trickles, and closes a connection that stays idle. */
  private readonly timer: NodeJS.Timeout;
  private resolve?: (outcome: Outcome) => void;
  private received = '';
  private response?: HttpResponse;
  private startedAt = 0;

  constructor(connect: (onread: OnReadOpts) => Socket, timeoutMs: number) {
    this.timer = setTimeout(() => this.close('timeout'), timeoutMs).unref();
    this.socket = connect({ buffer: READ_BUFFER, callback: (length) => this.onRead(length) })
      .on('error', (error: NodeJS.ErrnoException) =>
        this.close(String(error.code ?? error.name).slice(0, 100)),
      )
      .on('end', () => this.close('connection_closed'));
  }

  get isUsable(): boolean {
    return !this.socket.destroyed && performance.now() - this.startedAt < LONGEST_IDLE_MS;
  }

  /** Never rejects. */
  request(head: string, body: Buffer): Promise<Outcome> {
    [this.startedAt, this.received, this.response] = [performance.now(), '', undefined];
    this.timer.refresh();
    this.socket.cork();
    this.socket.write(head, 'latin1');
    this.socket.write(body);
    this.socket.uncork();
    return new Promise((resolve) => (this.resolve = resolve));
  }

  close(error = 'connection_closed'): void {
    clearTimeout(this.timer);
    this.socket.destroy();
    this.endCall(error);
  }

  private onRead(length: number): true {
    // Bytes that nobody asked for would be taken for the answer to the next call.
    const response = this.resolve
      ? parseResponse((this.received += READ_BUFFER.toString('latin1', 0, length)))
      : 'malformed';
    if (response !== 'malformed') this.response = response;
    if (response === 'malformed' || this.received.length > READ_RESPONSE_BYTES)
      this.close('malformed_response');
    else if (response?.isReusable && this.socket.writableLength === 0) this.endCall();
    else if (response?.isComplete) this.close();
    return true;
  }

  /** Once the status has come it stands, whatever happens to the body. */
  private endCall(error?: string): void {
    const { resolve, response, startedAt } = this;
    this.resolve = undefined;
    const refusal =
      response && !isSuccess(response.statusCode) && response.body.slice(0, KEPT_RESPONSE_BYTES);
    resolve?.({
      startedAt,
      durationMs: Math.round(performance.now() - startedAt),
      statusCode: response?.statusCode,
      retryAfter: response?.retryAfter,
      error: response ? undefined : error,
      response: refusal ? Buffer.from(refusal, 'latin1').toString() : undefined,
    });
  }
}
