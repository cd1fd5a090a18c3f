import { RedisReplyError } from './connection.js';
import type { Primary } from './primary.js';

interface Subscription {
  /** Decides which primary is subscribed to, since a script sees only its own server's subscribers. */
  key: string;
  onMessage(text: string): void;
  primary?: Primary;
}

/** The channels that a link listens to, each on the primary that owns its key. */
export class Channels {
  private readonly subscriptions = new Map<string, Subscription>();

  constructor(
    private readonly primaryOf: (key: string) => Primary | undefined,
    private readonly reach: (key: string) => Promise<Primary>,
  ) {}

  get areAllSubscribed(): boolean {
    return this.astray().length === 0;
  }

  add(key: string, channel: string, onMessage: (text: string) => void): void {
    this.subscriptions.set(channel, { key, onMessage });
  }

  deliver(channel: string, text: string): void {
    this.subscriptions.get(channel)?.onMessage(text);
  }

  /** Subscribes to each channel that is new, or whose primary has changed. */
  renew(): Promise<void>[] {
    return this.astray().map(async ([channel, subscription]) => {
      const primary = await this.reach(subscription.key);
      try {
        await primary.subscribe([channel]);
        subscription.primary = primary;
      } catch (error) {
        // A full Redis 8 refuses to subscribe. Leases and the lookout do without, so the backlog still drains.
        if (!(error instanceof RedisReplyError && error.code === 'OOM')) throw error;
      }
    });
  }

  private astray(): [string, Subscription][] {
    return [...this.subscriptions].filter(
      ([, { key, primary }]) => !primary?.isOpen || primary !== this.primaryOf(key),
    );
  }
}
