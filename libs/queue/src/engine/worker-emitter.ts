import { EventEmitter } from 'node:events';
import { performance } from 'node:perf_hooks';
import { asError } from '../errors.js';
import type { WorkerEvents } from './listener.js';

const WARN_EVERY_MS = 60_000;

/** A callback that throws or rejects is reported as trouble, and disturbs neither the other callbacks nor the message. */
export class WorkerEmitter extends EventEmitter<WorkerEvents> {
  private readonly warnedAt = new Map<string, number>();

  override emit(event: unknown, ...args: unknown[]): boolean {
    const name = event as keyof WorkerEvents;
    const callbacks = this.rawListeners(name) as ((...args: unknown[]) => Promise<unknown> | undefined)[];
    for (const callback of callbacks) {
      try {
        callback(...args)?.catch?.((thrown) => this.reportCallback(name, thrown));
      } catch (thrown) {
        this.reportCallback(name, thrown);
      }
    }
    return callbacks.length > 0;
  }

  protected warn(text: string): void {
    if (performance.now() - (this.warnedAt.get(text) ?? -Infinity) < WARN_EVERY_MS) return;
    this.warnedAt.set(text, performance.now());
    this.emit('trouble', new Error(text));
  }

  private reportCallback(event: keyof WorkerEvents, thrown: unknown): void {
    const cause = asError(thrown);
    if (event !== 'trouble')
      this.emit('trouble', new Error(`A callback for "${event}" threw (${cause.name})`, { cause }));
  }
}
