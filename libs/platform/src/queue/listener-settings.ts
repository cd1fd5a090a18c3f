import type { ListenerOptions } from '#queue';

/** Listener options that come from settings, which a decorator cannot see. Read when the processor starts to listen. */
export class ListenerSettings {
  readonly byQueue: Record<string, ListenerOptions> = {};

  set(queue: string, options: ListenerOptions): void {
    this.byQueue[queue] = { ...this.byQueue[queue], ...options };
  }
}
