import { IsDefined } from 'class-validator';
import { type ConnectionOptions, isMultiPrimary, RedisRefusedError } from '#queue';
import { asInteger, Setting, SettingError, type Settings } from '../settings.js';
import { readSettings } from '../settings/read-settings.js';

/** What every connection to the queues has to agree on. Its shards apply on a Cluster only. */
export type QueueLayout = Omit<ConnectionOptions, 'url'>;

export class QueueSettings {
  @Setting('REDIS_URL') @IsDefined() readonly url!: string;
  @Setting('QUEUE_LEASE_MS', asInteger({ min: 500 })) readonly leaseMs?: number;
}

export function queueConnection(settings: Settings, layout: QueueLayout): ConnectionOptions {
  const { url } = readSettings(QueueSettings, settings);
  // On one primary, shards would only add calls.
  return {
    ...layout,
    url,
    application: 'paybelt',
    shards: settings.parse('REDIS_URL', isMultiPrimary) ? layout.shards : undefined,
  };
}

/** A Redis that is down does not stop the start; one that is unsafe, or refuses the login, does. */
export function stopIfRefused(error: unknown): void {
  if (error instanceof RedisRefusedError) throw new SettingError('REDIS_URL', error.message);
}
