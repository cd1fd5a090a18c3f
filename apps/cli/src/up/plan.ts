import { CLIENT_PREFIX, SettingError, type Settings } from '#platform/settings';
import { PROVIDER_PREFIX } from '../../../../libs/providers/src/account-settings.js';

const LOOPBACK_HOSTS = ['127.0.0.1', 'localhost', '::1'];

export interface UpPlan {
  host: string;
  port: number;
  url: string;
  metricsPort?: number;
  redisMaxMemory?: string;
  privateRedis: boolean;
  privateMysql: boolean;
  simulated: boolean;
  keyless: boolean;
}

/** Decides what `up` runs. Neither the simulator nor an open gateway may come near real data or real money. */
export function planUp(settings: Settings): UpPlan {
  const host = settings.text('HOST')?.toLowerCase() ?? '127.0.0.1';
  if (!LOOPBACK_HOSTS.includes(host)) {
    throw new SettingError(
      'HOST',
      'must be a loopback address under `up`; `paybelt gateway` serves other machines',
    );
  }
  const port = gatewayPort(settings);
  const privateRedis = !settings.text('REDIS_URL');
  const privateMysql = !settings.text('DATABASE_URL');
  const hasProvider =
    Boolean(settings.text('STRIPE_SECRET_KEY')) || settings.namesWithPrefix(PROVIDER_PREFIX).length > 0;
  const simulated = privateRedis && privateMysql && !hasProvider;
  if (simulated && settings.text('STRIPE_API_URL')) {
    throw new SettingError(
      'STRIPE_API_URL',
      'needs STRIPE_SECRET_KEY; with neither, `up` runs the simulator',
    );
  }
  if (simulated && settings.text('PROVIDER_URL_PAYPAL')) {
    throw new SettingError(
      'PROVIDER_URL_PAYPAL',
      'needs PAYBELT_PROVIDER_PAYPAL; with neither, `up` runs the simulator',
    );
  }
  const hasClients = Boolean(settings.text('API_KEYS')) || settings.namesWithPrefix(CLIENT_PREFIX).length > 0;
  const hasKeys = hasClients || Boolean(settings.text('ADMIN_KEYS'));
  if (!simulated && !hasClients) {
    throw new SettingError(
      'API_KEYS',
      'is needed, or a PAYBELT_CLIENT_<NAME>, once REDIS_URL, DATABASE_URL or the key of a provider is set; `paybelt key` makes one',
    );
  }
  return {
    host,
    port,
    url: gatewayUrl(host, port),
    metricsPort: settings.integer('METRICS_PORT', { max: 65_534 }),
    redisMaxMemory: settings.parse('REDIS_MAXMEMORY', memorySize),
    privateRedis,
    privateMysql,
    simulated,
    keyless: simulated && !hasKeys,
  };
}

export function gatewayPort(settings: Settings): number {
  return settings.integer('PORT', { default: 8080, max: 65_535 });
}

export function gatewayUrl(host: string, port: number): string {
  return `http://${host.includes(':') ? `[${host}]` : host}:${port}`;
}

function memorySize(text: string): string {
  if (!/^[1-9]\d*[kmg]b?$/i.test(text)) throw new Error('must be a size such as 512mb or 2gb');
  return text;
}
