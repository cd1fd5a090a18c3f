import type { ProducerOptions } from '../options.js';
import { keyOf } from '../redis/keys.js';
import { RedisLink } from '../redis/link.js';
import { Registry } from '../redis/registry.js';
import { Broadcaster } from './broadcaster.js';
import { cancelLevels, type Levels } from './cascade.js';
import type { QueueMessage } from './delivery.js';
import { Flows } from './flows.js';
import { JobWatcher } from './job-watcher.js';
import { Notifications } from './notifications.js';
import { Producer } from './producer.js';
import { Scheduler } from './scheduler.js';
import { Subscriptions } from './subscriptions.js';
import { Sweeper } from './sweeper.js';
import { WipeWatcher } from './wipe-watcher.js';

/** The parts that a client and a server both need, on one link to Redis. */
export class Engine {
  readonly link: RedisLink;
  readonly registry: Registry;
  readonly producer: Producer;
  readonly subscriptions: Subscriptions;
  readonly broadcaster: Broadcaster;
  readonly scheduler: Scheduler;
  readonly flows: Flows;
  readonly wipes: WipeWatcher;
  readonly notifications: Notifications;
  readonly jobWatcher: JobWatcher;
  readonly sweeper: Sweeper;

  private readonly lastUsers: Promise<void>[] = [];

  constructor(readonly options: ProducerOptions) {
    this.link = new RedisLink(options);
    this.registry = new Registry(this.link, options.shards);
    this.producer = new Producer(this.link, this.registry, options);
    this.subscriptions = new Subscriptions(this.link, this.registry);
    this.broadcaster = new Broadcaster(this.link, this.producer, this.subscriptions);
    this.scheduler = new Scheduler(this.link, this.producer);
    this.flows = new Flows(this.link, this.registry, this.producer);
    this.notifications = new Notifications(this.link);
    this.jobWatcher = new JobWatcher(this.producer.jobs, this.notifications);
    this.wipes = new WipeWatcher(this.link);
    this.sweeper = new Sweeper(this.link, this.registry, this.flows);
  }

  /** The name that a key has in Redis, with the URL's prefix. */
  key(name: string): string {
    return keyOf(this.link, name);
  }

  /** The listener of the relay queue: it finishes what a client began on several queues. */
  async relay(message: QueueMessage): Promise<void> {
    if (message.headers.flows) await this.flows.resume(message);
    else if (message.headers.cascade) await cancelLevels(this.producer, message.data as Levels);
    else await this.broadcaster.relay(message);
  }

  /** The link then outlasts `close` until the promise resolves, but does not keep the process alive. */
  keepOpenUntil(ended: Promise<void>): void {
    this.lastUsers.push(ended);
  }

  /** What was handed over before this call is still sent. */
  async close(): Promise<void> {
    this.wipes.close();
    this.sweeper.close();
    this.scheduler.close();
    this.jobWatcher.close();
    await this.flows.drained();
    await Promise.all([this.broadcaster.drained(), this.producer.drained()]);
    if (this.lastUsers.length === 0) return this.link.close();
    this.link.unref();
    void Promise.all(this.lastUsers).then(() => this.link.close());
  }
}
