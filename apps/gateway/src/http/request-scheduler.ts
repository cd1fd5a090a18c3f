import { AsyncResource } from 'node:async_hooks';
import type { IncomingMessage, RequestListener, Server, ServerResponse } from 'node:http';

/** How long requests may be held while new connections keep arriving. */
const LONGEST_HOLD_MS = 100;

/**
 * Holds the requests that arrive in one turn of the event loop, and starts them together at its end. Their
 * bodies have arrived by then, and running one step for many requests keeps its code in the CPU's cache.
 *
 * Node accepts only one connection in each turn, so under load a burst of connections would wait for seconds.
 * While they keep arriving the requests stay held, which keeps the turns short.
 */
export class RequestScheduler {
  private held: { request: IncomingMessage; response: ServerResponse; context: AsyncResource }[] = [];
  private heldSince = 0;
  private hasJustAccepted = false;

  constructor(
    server: Server,
    private readonly handle: RequestListener,
  ) {
    server.on('connection', () => (this.hasJustAccepted = true));
    server.on('request', (request, response) => this.hold(request, response));
  }

  private hold(request: IncomingMessage, response: ServerResponse): void {
    // Instrumentation may have given the request an asynchronous context of its own.
    if (this.held.push({ request, response, context: new AsyncResource('HeldRequest') }) > 1) return;
    this.heldSince = performance.now();
    setImmediate(() => this.start());
  }

  private start(): void {
    const keepsHolding = this.hasJustAccepted && performance.now() - this.heldSince < LONGEST_HOLD_MS;
    this.hasJustAccepted = false;
    if (keepsHolding) return void setImmediate(() => this.start());
    const { held, handle } = this;
    this.held = [];
    for (const { request, response, context } of held)
      context.runInAsyncScope(handle, null, request, response);
  }
}
