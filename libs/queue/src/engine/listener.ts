import type { Call } from './call.js';
import type { ListenerSettings } from './listener-options.js';

export interface Listener {
  /** The pattern. A private subscription's queue has a longer name. */
  name: string;
  settings: ListenerSettings;
  /** Resolves to the result to keep. For a batch, that is an array with one for each message. */
  handle(call: Call): Promise<unknown>;
}

export interface HandledEvent {
  queue: string;
  messages: number;
  /** How many of them used an attempt. */
  failed: number;
  durationMs: number;
}

export interface DeadLetterEvent {
  queue: string;
  id: string;
  error: Error;
}

/** An attempt has failed, and the message will be tried again. */
export interface FailedEvent extends DeadLetterEvent {
  attempt: number;
  retryInMs: number;
}

/** A call has passed its timeout. Its signal is aborted, and its messages stay taken until it returns. */
export interface TimeoutEvent {
  queue: string;
  ids: string[];
  timeoutMs: number;
}

export interface WorkerEvents {
  failed: [FailedEvent];
  timeout: [TimeoutEvent];
  handled: [HandledEvent];
  deadLetter: [DeadLetterEvent];
  /** A listener has started to throw `DependencyDownError`. */
  outage: [{ queue: string; error: Error }];
  trouble: [Error];
}
