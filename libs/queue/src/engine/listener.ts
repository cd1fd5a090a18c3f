import type { Call } from './call.js';
import type { ListenerSettings } from './listener-options.js';

export interface Listener {
  /** The pattern. A private subscription's queue has a longer name. */
  name: string;
  settings: ListenerSettings;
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

export interface WorkerEvents {
  handled: [HandledEvent];
  deadLetter: [DeadLetterEvent];
  /** A listener has started to throw `DependencyDownError`. */
  outage: [{ queue: string; error: Error }];
  trouble: [Error];
}
