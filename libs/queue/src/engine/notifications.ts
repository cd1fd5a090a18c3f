import { QueueUnavailableError } from '../errors.js';
import { keyOf, REGISTRY_KEY } from '../redis/keys.js';
import type { RedisLink } from '../redis/link.js';

interface Watcher {
  onText(text: string): void;
  onResubscribed?(): void;
}

/** Plain publish and subscribe. Nothing is stored, so a watcher misses what is sent while it is disconnected. */
export class Notifications {
  private readonly watchers = new Map<string, Set<Watcher>>();

  constructor(private readonly link: RedisLink) {
    link.on('reconnected', () => {
      for (const watchers of this.watchers.values()) watchers.forEach((each) => each.onResubscribed?.());
    });
  }

  async notify(name: string, text: string): Promise<void> {
    await this.link.run(REGISTRY_KEY, (primary) => primary.send('publish', [this.channelOf(name), text]));
  }

  /** Resolves to the function that stops watching. While Redis is away it resolves too, and subscribes later. */
  async watch(name: string, watcher: Watcher): Promise<() => void> {
    const watchers = this.watchers.get(name) ?? new Set();
    if (!this.watchers.has(name)) {
      this.watchers.set(name, watchers);
      this.link.subscribe(REGISTRY_KEY, this.channelOf(name), (text) =>
        watchers.forEach((each) => each.onText(text)),
      );
    }
    watchers.add(watcher);
    await this.link.connect().catch((error) => {
      if (!(error instanceof QueueUnavailableError)) throw error;
    });
    return () => void watchers.delete(watcher);
  }

  /** The name in Redis, for a script that publishes. */
  channelOf(name: string): string {
    return this.link.channel(keyOf(this.link, `paybelt:notifications:${name}`));
  }
}
