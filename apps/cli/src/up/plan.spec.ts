import { Settings } from '#platform/settings';
import { planUp } from './plan.js';

const plan = (env: Record<string, string>) => planUp(new Settings(env));
const API_KEYS = 'k'.repeat(24);

it('runs without keys, on the simulator, when nothing is set', () => {
  expect(plan({})).toMatchObject({ url: 'http://127.0.0.1:8080', keyless: true, simulated: true });
  expect(plan({ API_KEYS })).toMatchObject({ keyless: false, simulated: true });
  expect(plan({ PAYBELT_CLIENT_SHOP: `app:${API_KEYS}` })).toMatchObject({ keyless: false });
});

it.each(['REDIS_URL', 'DATABASE_URL', 'STRIPE_SECRET_KEY', 'PAYBELT_PROVIDER_EU'])(
  'does neither once %s is set',
  (name) => {
    expect(() => plan({ [name]: 'set' })).toThrow('API_KEYS');
    expect(plan({ [name]: 'set', API_KEYS })).toMatchObject({ keyless: false, simulated: false });
  },
);

it('names a setting that it would otherwise have to ignore or guess at', () => {
  expect(() => plan({ STRIPE_API_URL: 'http://127.0.0.1:12111' })).toThrow('STRIPE_API_URL');
  expect(() => plan({ REDIS_MAXMEMORY: '1,5 GB' })).toThrow('REDIS_MAXMEMORY');
  expect(plan({ REDIS_MAXMEMORY: ' 512MB ' }).redisMaxMemory).toBe('512MB');
});

it('listens on loopback only', () => {
  expect(() => plan({ HOST: '0.0.0.0', API_KEYS })).toThrow('HOST');
  expect(plan({ HOST: '::1', PORT: '9000' }).url).toBe('http://[::1]:9000');
});
