import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import type { AddressInfo } from 'node:net';
import { launchChromium } from '../../support/browser.js';
import { bootGateway, migrateDatabase, request } from '../../support/apps.js';
import { startGateway } from '../../support/paybelt-process.js';
import { aPayment } from '../../support/payments.js';
import { useServers } from '../../support/use-servers.js';

// A real process, since only the build has the console's files.
const servers = useServers();
let gateway: Awaited<ReturnType<typeof startGateway>>;
let base: string;

// Serves the gateway under /pay/ and nothing else, and tells it nothing of that.
const proxy = createServer({ keepAliveTimeout: 0 }, (incoming, outgoing) => {
  if (!incoming.url!.startsWith('/pay/')) return void outgoing.writeHead(404).end();
  const { method, headers } = incoming;
  const upstream = forward(gateway.url + incoming.url!.slice('/pay'.length), { method, headers }, (answer) =>
    answer.pipe(outgoing.writeHead(answer.statusCode!, answer.headers)),
  );
  incoming.pipe(upstream.on('error', () => outgoing.destroy()));
});

beforeAll(async () => {
  await migrateDatabase(servers.env);
  gateway = await startGateway(servers.env);
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  base = `http://127.0.0.1:${(proxy.address() as AddressInfo).port}/pay`;
});
afterAll(async () => {
  proxy.close().closeAllConnections();
  await gateway.kill();
});

it.each(['console', 'console/', 'docs', 'docs/'])('serves /pay/%s with all its files', async (path) => {
  const page = await fetch(`${base}/${path}`);
  const files = (await page.text()).match(/(?<=(src|href)=["'])[^"'#]+/g)!;
  expect(files.length).toBeGreaterThan(2);
  for (const file of files) {
    const { status } = await fetch(new URL(file, page.url), { method: 'HEAD' });
    expect([file, status]).toEqual([file, 200]);
  }
});

it('sends what is tried on the docs page through the proxy', async () => {
  const browser = await launchChromium();
  try {
    const page = await browser.newPage();
    await page.goto(`${base}/docs`);
    await page.getByText('Check that the gateway is running').click();
    await page.getByRole('button', { name: 'Try it out' }).click();
    const [answer] = await Promise.all([
      page.waitForResponse(/health\/live/),
      page.getByRole('button', { name: 'Execute' }).click(),
    ]);
    expect([answer.url(), answer.status()]).toEqual([`${base}/health/live`, 200]);
  } finally {
    await browser.close();
  }
});

describe('Location', () => {
  const prefixAt = async (url: string, headers = {}) => {
    const answer = await request(url, 'POST', '/payments', { body: aPayment(), headers });
    return answer.headers.location.replace(`/payments/${answer.body.id}`, '');
  };

  it.each([
    ['/pay', '/pay'],
    ['/pay/', '/pay'],
    ['/', ''],
    ['//shop.example', ''],
    ['https://shop.example/pay', ''],
  ])('follows X-Forwarded-Prefix: %s', async (header, prefix) => {
    expect(await prefixAt(base, { 'x-forwarded-prefix': header })).toBe(prefix);
  });

  it('follows PUBLIC_PATH, whatever the header says', async () => {
    const configured = await bootGateway({ ...servers.env, PUBLIC_PATH: 'pay/' });
    const prefix = await prefixAt(configured.url, { 'x-forwarded-prefix': '/other' }).finally(
      configured.close,
    );
    expect(prefix).toBe('/pay');
  });
});
