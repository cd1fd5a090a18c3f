import type { EventEmitter } from 'node:events';
import type { Holder } from '../redis/leases.js';
import type { RedisLink } from '../redis/link.js';
import type { Isolation } from './isolation.js';
import type { JobWatcher } from './job-watcher.js';
import type { LeaseKeeper } from './lease-keeper.js';
import type { Listener, WorkerEvents } from './listener.js';
import type { Sweeper } from './sweeper.js';

/** What all the consumers of one worker share. */
export interface ConsumerContext {
  link: RedisLink;
  holder: Holder;
  isolation: Isolation;
  /** It is absent if the lease alone outlasts every listener's timeout, or if the server does without. */
  leaseKeeper?: LeaseKeeper;
  /** Its `emit` never throws. */
  events: EventEmitter<WorkerEvents>;
  jobWatcher: JobWatcher;
  sweeper: Sweeper;
  maxMessageBytes: number;
  /** The application's name, or '' if it has none. */
  application: string;
  /** Has every shard of the listener's queue rest. */
  restQueue(listener: Listener, milliseconds: number): void;
  /** Reports trouble, but the same text at most once a minute. */
  warn: (text: string) => void;
}
