import { type ConnectionOptions, isMultiPrimary, RedisRefusedError } from '#queue';
import { SettingError, type Settings } from '../settings.js';

export interface QueueLayout {
  maxMessageBytes: number;
  /** Applied on a Cluster only: on one primary, shards would just add calls. */
  shards: Record<string, number>;
}

export function queueConnection(settings: Settings, layout: QueueLayout): ConnectionOptions {
  const url = settings.required('REDIS_URL');
  const shards = settings.parse('REDIS_URL', isMultiPrimary) ? layout.shards : undefined;
  return { url, maxMessageBytes: layout.maxMessageBytes, shards };
}

/** A Redis that is down does not stop the start; one that is unsafe, or refuses the login, does. */
export function stopIfRefused(error: unknown): void {
  if (error instanceof RedisRefusedError) throw new SettingError('REDIS_URL', error.message);
}
