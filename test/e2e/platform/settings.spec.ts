import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type Environment } from '#platform';
import { SETTING_FIELDS } from '../../../libs/platform/src/settings/setting.decorator.js';
import { bootGateway, bootProcessor, useApps } from '../../support/apps.js';
import { API_KEY } from '../../support/keys.js';
import { runPaybelt } from '../../support/paybelt-process.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers();
const apps = useApps(servers);

const withPassword = (url: string, password: string) => Object.assign(new URL(url), { password }).href;

async function refusalOf(boot: typeof bootGateway | typeof bootProcessor, env: Environment, options = {}) {
  return boot({ ...servers.env, ...env }, options).then(
    (started) => started.close().then(() => 'It started'),
    (error: Error) => error.message,
  );
}

describe('a wrong setting', () => {
  it.each([
    ['API_KEYS', ''],
    ['API_KEYS', `${API_KEY},hunter2`],
    ['ADMIN_KEYS', 'hunter2 hunter2 hunter2 hunter2'],
    ['PAYBELT_CLIENT_SHOP', 'hunter2hunter2hunter2hunter2'],
    ['PAYBELT_CLIENT_SHOP', 'king:hunter2hunter2hunter2hunter2'],
    ['PAYBELT_CLIENT_SHOP', 'app:hunter2'],
    ['PAYBELT_CLIENT_SHOP', `viewer:${API_KEY}`],
    ['PAYBELT_CLIENT_DEFAULT', 'app:hunter2hunter2hunter2hunter2'],
    ['PUBLIC_PATH', 'https://hunter2.example/pay'],
    ['OTEL_TRACES_EXPORTER', 'hunter2'],
    ['OTEL_EXPORTER_OTLP_PROTOCOL', 'hunter2'],
    ['PORT', '80a'],
    ['PORT', '65536'],
    ['METRICS_PORT', 'on'],
    ['RATE_LIMIT', '100/s'],
    ['LOG_LEVEL', 'loud'],
    ['REDIS_URL', ''],
    ['REDIS_URL', 'hunter2'],
    ['DATABASE_URL', ''],
    ['DATABASE_URL', 'hunter2'],
    ['DATABASE_POOL_SIZE', '1'],
    ['OTEL_EXPORTER_OTLP_ENDPOINT', 'hunter2'],
    ['SECRETS_KEY', 'hunter2'],
    ['WEBHOOK_SOURCE_SHOP', 'hunter2'],
    ['STRIPE_SECRET_KEY', 'pk_test_hunter2'],
    ['OUTBOUND_ALLOW_CIDRS', 'all'],
  ])('stops the gateway, by name and without its secret: %s=%s', async (name, value) => {
    const refusal = await refusalOf(bootGateway, { [name]: value });
    expect(refusal).toMatch(new RegExp(`^${name}\\b.*$`));
    expect(refusal).not.toContain('hunter2');
  });

  it.each([
    ['QUEUE_LEASE_MS', '30s'],
    ['STATUS_CHECK_DELAY_MS', '1e3'],
    ['PROVIDER_TIMEOUT_MS', '-1'],
    ['PRINT_PAYMENTS', 'maybe'],
  ])('stops the processor: %s=%s', async (name, value) => {
    expect(await refusalOf(bootProcessor, { [name]: value })).toMatch(new RegExp(`^${name}: must be`));
  });

  it.each(['REDIS_URL', 'DATABASE_URL'] as const)('can be the password in %s', async (name) => {
    for (const boot of [bootGateway, bootProcessor]) {
      const refusal = await refusalOf(boot, { [name]: withPassword(servers.env[name], 'hunter2') });
      expect(refusal).toMatch(new RegExp(`^${name}: `));
      expect(refusal).not.toContain('hunter2');
    }
  });

  it('can be a misspelt TLS parameter, which never ends in a plain connection', async () => {
    for (const query of ['sslmode=require', 'ssl=yes', 'ssl=true']) {
      const DATABASE_URL = `${servers.env.DATABASE_URL}?${query}`;
      expect(await refusalOf(bootGateway, { DATABASE_URL })).toMatch(/^DATABASE_URL: /);
    }
  });

  it.each(['PORT', 'METRICS_PORT'])('can be a %s that is taken', async (name) => {
    const refusal = await refusalOf(bootGateway, { [name]: new URL(apps.gateway.url).port });
    expect(refusal).toMatch(new RegExp(`^${name}: .*already in use`));
  });

  it('can be a public HOST without keys', async () => {
    expect(await refusalOf(bootGateway, { HOST: '0.0.0.0' }, { keyless: true })).toMatch(
      /^HOST: must be a loopback/,
    );
  });

  it('is all that the command prints', async () => {
    const { code, stdout, stderr } = await runPaybelt(['gateway'], servers.env);
    expect([code, stdout, stderr]).toEqual([1, '', expect.stringMatching(/^API_KEYS: must be set.*\n$/)]);
  });
});

it('reports settings that are misspelt, and no variables of other programs', async () => {
  const misspelt = {
    METRIC_PORT: 'METRICS_PORT',
    API_KEY: 'API_KEYS',
    Log_Level: 'LOG_LEVEL',
    QUEUE_LEASE: 'QUEUE_LEASE_MS',
    PAYBELT_RATE_LIMIT: 'RATE_LIMIT',
    PAYBELT_CLEINT_SHOP: 'PAYBELT_CLIENT_SHOP',
    PROVIDER_RATE_LIMIT_STIPE: 'PROVIDER_RATE_LIMIT_STRIPE',
  };
  const foreign = ['HOME', 'POST', 'HOSTNAME', 'NODE_ENV', 'REDIS_HOST', 'PUBLIC_URL', 'OTEL_SERVICE_NAME'];
  const env = Object.fromEntries([...Object.keys(misspelt), ...foreign].map((name) => [name, '31337']));
  const lines: string[] = [];
  const settings = {
    ...servers.env,
    ...env,
    STRIPE_SECRET_KEY: 'sk_test_1',
    STRIPE_API_URL: apps.gateway.url,
  };
  await (await bootProcessor(settings, { log: (line) => lines.push(line) })).close();
  const warnings = lines
    .map((line) => JSON.parse(line).message)
    .filter((text) => /is not a setting/.test(text));
  expect(warnings.map((text) => text.split(' ')[0]).sort()).toEqual(Object.keys(misspelt).sort());
  for (const [name, meant] of Object.entries(misspelt)) {
    expect(warnings.find((text) => text.startsWith(`${name} `))).toContain(` ${meant}`);
  }
  expect(warnings.join()).not.toContain('31337');
});

describe('docs/settings.md', () => {
  const rows = readFileSync('docs/settings.md', 'utf8').matchAll(
    /^\| `([A-Z_]+)(?:<NAME>)?` .*\| (.+?) +\|$/gm,
  );
  const defaults = new Map([...rows].map(([, name, value]) => [name, value]));
  const source = ['apps', 'libs']
    .flatMap((top) => readdirSync(top, { recursive: true, encoding: 'utf8' }).map((file) => join(top, file)))
    .filter((file) => /^\w+\/\w+\/src\/.*(?<!\.spec)\.ts$/.test(file))
    .map((file) => readFileSync(file, 'utf8'))
    .join('\n');

  it('has every setting that the code reads', () => {
    const declared = SETTING_FIELDS.map(({ name }) => name);
    expect(declared).toContain('PAYBELT_CLIENT_');
    expect(declared.filter((name) => !defaults.has(name))).toEqual([]);
  });

  it('has no other', () => {
    expect([...defaults.keys()].filter((name) => !source.includes(name))).toEqual([]);
  });

  it('gives the defaults that the apps use', () => {
    const numbers = SETTING_FIELDS.map(({ owner, property, name }) => [
      name,
      new (owner as any)()[property],
    ]).filter(([, value]) => typeof value === 'number' && value > 0);
    expect(numbers).toContainEqual(['PORT', 8080]);
    for (const [name, value] of numbers) expect([name, defaults.get(name)]).toEqual([name, `\`${value}\``]);
  });
});
