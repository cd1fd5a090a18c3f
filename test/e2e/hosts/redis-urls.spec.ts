import { execFileSync } from 'node:child_process';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { RedisQueueClient, RedisRefusedError } from '#queue';
import { freePort } from '../../../apps/cli/src/servers/free-port.js';
import { makeCertificate } from '../../support/certificates.js';
import { tlsLines } from '../../support/redis-launcher.js';
import { startTopology } from '../../support/redis-topologies.js';
import { type PrivateRedis, startTestRedis } from '../../support/servers.js';
import { makeTempFolder, removeFolder } from '../../support/temp-folder.js';
import { until } from '../../support/until.js';

const folder = makeTempFolder('redis-urls');
const socket = join(folder, 'redis.sock');
const forName = makeCertificate(folder, 'DNS:localhost');
const stranger = makeCertificate(folder, 'DNS:localhost');
const hasIpv6 = Object.values(networkInterfaces()).some((each) =>
  each?.some(({ address }) => address === '::1'),
);
const LOGIN = 'default:secret';
let redis: PrivateRedis;
let tlsPort: number;

beforeAll(async () => {
  tlsPort = await freePort();
  const config = ['bind 127.0.0.1 -::1', `unixsocket ${socket}`, ...tlsLines(tlsPort, forName)];
  redis = await startTestRedis({ password: 'secret', config });
});
afterAll(async () => {
  await redis.stop();
  removeFolder(folder);
});

async function withClient<T>(url: string, work: (client: RedisQueueClient) => Promise<T>) {
  const client = new RedisQueueClient({ url });
  return work(client).finally(() => client.close());
}

const enqueue = (url: string) => withClient(url, (client) => client.enqueue('orders', 1));
const connect = (url: string) => withClient(url, (client) => client.connect());
const ACCEPTED = { duplicate: false };

it('connects with the family that a host asks for', async () => {
  expect(await enqueue(`${redis.url}?family=0`)).toMatchObject(ACCEPTED);
  expect(await enqueue(`redis://${LOGIN}@localhost:${redis.port}?family=4`)).toMatchObject(ACCEPTED);
});

(hasIpv6 ? it : it.skip)('connects over IPv6', async () => {
  expect(await enqueue(`redis://${LOGIN}@[::1]:${redis.port}?family=6`)).toMatchObject(ACCEPTED);
});

it('connects through a Unix socket, to the database that the URL names', async () => {
  await enqueue(`unix://${LOGIN}@${socket}?db=5`);
  expect(await redis.command('INFO', 'keyspace')).toContain('db5:');
});

it('has a URL form that redis-cli takes too', () => {
  expect(execFileSync('redis-cli', ['--no-auth-warning', '-u', redis.url, 'PING']).toString()).toBe('PONG\n');
});

describe('over TLS', () => {
  const url = (host: string, query: string) => `rediss://${LOGIN}@${host}:${tlsPort}?${query}`;
  const [ca, own] = [`ca=${forName.certificate}`, `cert=${forName.certificate}&key=${forName.key}`];

  it('shows a client certificate, and says so when the server misses one', async () => {
    expect(await enqueue(url('localhost', `${ca}&${own}`))).toMatchObject(ACCEPTED);
    for (const query of [ca, `${ca}&cert=${stranger.certificate}&key=${stranger.key}`]) {
      const refusal = await connect(url('localhost', query)).catch((error) => error);
      expect(refusal.message).toContain('?cert=FILE&key=FILE');
    }
  });

  it('takes a self-signed certificate only as a stated choice', async () => {
    await expect(connect(url('localhost', own))).rejects.toThrow('?ssl=insecure');
    await expect(connect(url('localhost', own))).rejects.toThrow(RedisRefusedError);
    expect(await enqueue(url('localhost', `${own}&ssl=insecure`))).toMatchObject(ACCEPTED);
  });

  it("checks the URL's host against the certificate, or else the servername", async () => {
    await expect(connect(url('127.0.0.1', `${ca}&${own}`))).rejects.toThrow('?servername=');
    await expect(connect(url('localhost', `${ca}&${own}&servername=other.test`))).rejects.toThrow('altnames');
    expect(await enqueue(url('127.0.0.1', `${ca}&${own}&servername=localhost`))).toMatchObject(ACCEPTED);
  });

  it('reaches a Cluster that announces addresses under a certificate for a name', async () => {
    const cluster = await startTopology('cluster', { tls: forName, replicas: 0 });
    try {
      expect(await cluster.servers[0].command('CLUSTER', 'NODES')).toContain('127.0.0.1:');
      const byName = `${cluster.url.replaceAll('127.0.0.1', 'localhost')}&durability=disk`;
      expect(await enqueue(byName)).toMatchObject(ACCEPTED);
    } finally {
      await cluster.stop();
    }
  });
});

describe('durability', () => {
  afterEach(() => redis.command('CONFIG', 'SET', 'appendonly', 'yes', 'appendfsync', 'always'));
  const asUserWithout = async (command: string) => {
    await redis.command(
      'ACL',
      'SETUSER',
      'managed',
      'reset',
      'on',
      '>pass',
      '~*',
      '&*',
      '+@all',
      `-${command}`,
    );
    return `redis://managed:pass@127.0.0.1:${redis.port}`;
  };

  it('everysec takes that setting and no weaker one, with or without CONFIG', async () => {
    const urls = [redis.url, await asUserWithout('config')].map((url) => `${url}?durability=everysec`);
    await redis.command('CONFIG', 'SET', 'appendfsync', 'everysec');
    for (const url of urls) expect(await enqueue(url)).toMatchObject(ACCEPTED);
    await redis.command('CONFIG', 'SET', 'appendfsync', 'no');
    await expect(connect(urls[0])).rejects.toThrow('appendfsync');
    await redis.command('CONFIG', 'SET', 'appendonly', 'no');
    await expect(connect(urls[1])).rejects.toThrow('append-only file');
  });

  it('replicas refuses a server without WAIT', async () => {
    await expect(connect(`${await asUserWithout('wait')}?durability=replicas`)).rejects.toThrow(
      'allow the WAIT',
    );
  });

  it('is checked again while a connection lasts', () =>
    withClient(redis.url, async (client) => {
      await client.enqueue('orders', 1);
      await redis.command('CONFIG', 'SET', 'appendonly', 'no');
      await until(() =>
        client.enqueue('orders', 2).then(
          () => false,
          ({ message }) => /appendonly/.test(message),
        ),
      );
      await redis.command('CONFIG', 'SET', 'appendonly', 'yes');
      await until(() => client.enqueue('orders', 3));
    }));
});
