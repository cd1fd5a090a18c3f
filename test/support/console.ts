import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import axeCore from 'axe-core';
import type { Browser, Locator, Page } from 'playwright-core';
import { RedisQueueClient } from '#queue';
import { type Simulator, startSimulator } from '../../apps/cli/src/simulator/simulator.js';
import { bootProcessor, migrateDatabase, request, type RequestOptions, type TestProcessor } from './apps.js';
import { launchChromium } from './browser.js';
import { RefusingListener } from './dead-letters.js';
import { ADMIN_KEY, NAMED_CLIENTS } from './keys.js';
import { aPayment } from './payments.js';
import { startGateway } from './paybelt-process.js';
import { until } from './until.js';
import type { TestServers } from './use-servers.js';
import { OUTBOUND_ENV } from './webhook-endpoints.js';
import { type Receiver, startReceiver } from './webhook-receiver.js';

export const MARKUP = '<img src=x onerror=alert(1)>';
export const DESKTOP = { width: 1280, height: 800 };
export const REFUNDER_KEY = 'test-refunder-key-0123456789abcdef';
const WEBHOOK_SECRET = 'whsec_of_the_tests';

// Short words in table cells that are spread over two lines. A long id, or markup, may be broken.
const BROKEN_WORDS = `[...document.querySelectorAll('td:not(.mono, .wide)')].flatMap((cell) => {
  const walker = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
  const broken = [];
  while (walker.nextNode()) {
    for (const { 0: word, index } of walker.currentNode.data.matchAll(/(?<!\\S)[A-Za-z]{2,15}(?!\\S)/g)) {
      const range = new Range();
      range.setStart(walker.currentNode, index);
      range.setEnd(walker.currentNode, index + word.length);
      if (range.getClientRects().length > 1) broken.push('broken word: ' + word);
    }
  }
  return broken;
})`;

/**
 * Paybelt for one file, and a tab in India's half-hour zone that starts each test with the admin key. A test fails
 * if the page misbehaves. With `traffic`, four payments a second arrive all the while, in the mode `TRAFFIC`.
 */
export function useConsole(servers: TestServers, { traffic = false } = {}) {
  const ended = new AbortController();
  let sending: Promise<void> | undefined;
  const mishaps: string[] = [];
  const day = {} as {
    simulator: Simulator;
    receiver: Receiver;
    gateway: Awaited<ReturnType<typeof startGateway>>;
    processor: TestProcessor;
    browser: Browser;
    page: Page;
  };

  beforeAll(async () => {
    [day.simulator, day.receiver] = await Promise.all([startSimulator(), startReceiver()]);
    const env = {
      ...servers.env,
      ...day.simulator.env,
      ...OUTBOUND_ENV,
      ...NAMED_CLIENTS,
      PAYBELT_CLIENT_REFUNDER: `viewer:${REFUNDER_KEY}`,
      PAYBELT_MAY_REFUNDER: 'refund',
      STATUS_CHECK_DELAY_MS: '20',
      PROVIDER_MODULES: resolve('test/support/undecided-bank.js'),
      WEBHOOK_SOURCE_STRIPE: `stripe:${WEBHOOK_SECRET}`,
      WEBHOOK_SOURCE_SHOP: 'none',
      WEBHOOK_SOURCE_TILL: 'none',
    };
    await migrateDatabase(env);
    // The gateway is a real process, since it serves the console from the build.
    [day.gateway, day.processor, day.browser] = await Promise.all([
      startGateway(env),
      bootProcessor(env, { controllers: [RefusingListener] }),
      launchChromium(),
    ]);
    day.simulator.sendEventsTo({ url: `${day.gateway.url}/webhooks/stripe`, secret: WEBHOOK_SECRET });
    if (traffic) sending = sendTraffic();
    const page = (day.page = await day.browser.newPage({
      viewport: DESKTOP,
      reducedMotion: 'reduce',
      timezoneId: 'Asia/Kolkata',
      permissions: ['clipboard-read', 'clipboard-write'],
    }));
    page.setDefaultTimeout(20_000);
    page.on('pageerror', ({ message }) => mishaps.push(message));
    page.on('dialog', (dialog) => mishaps.push(`A script ran: ${dialog.message()}`));
    page.on('request', (sent) => sent.url().includes(day.gateway.url) || mishaps.push(sent.url()));
    page.on('console', (line) => /Content.Security.Policy/i.test(line.text()) && mishaps.push(line.text()));
  }, 120_000);

  // Opening a tab takes as long as a short test, so one tab is put back to its first state.
  beforeEach(async () => {
    await day.page.goto(`${day.gateway.url}/health/live`);
    await day.page.evaluate('localStorage.clear()');
    await holdKey(ADMIN_KEY);
    await day.page.setViewportSize(DESKTOP);
    await day.page.emulateMedia({ colorScheme: 'light' });
    await day.page.mouse.move(0, 0);
  });

  afterEach(async () => {
    await day.page.goto('about:blank');
    expect(mishaps.splice(0)).toEqual([]);
  });

  afterAll(async () => {
    ended.abort();
    await sending;
    await Promise.all([
      day.browser.close(),
      day.gateway.kill(),
      day.processor.close(),
      day.simulator.close(),
    ]);
    day.receiver.close();
  });

  const body = () => day.page.locator('body');
  const dialog = () => day.page.getByRole('dialog');
  const api = (method: string, path: string, options?: RequestOptions) =>
    request(day.gateway.url, method, path, options);
  const visit = (path: string) => day.page.goto(`${day.gateway.url}/console#${path}`);
  const holdKey = (key: string) => day.page.evaluate(`sessionStorage.setItem('paybelt-admin-key', '${key}')`);

  async function sendTraffic() {
    while (!ended.signal.aborted) {
      await api('POST', '/payments', {
        body: aPayment({ first_name: 'Passer', last_name: 'By', payment_mode: 'TRAFFIC', amount: 1 }),
      });
      await sleep(250);
    }
  }

  /** The pointer leaves afterwards, since a list holds still under it. */
  async function press(name: string, within = body()) {
    await within.getByRole('button', { name, exact: true }).first().click();
    await day.page.mouse.move(0, 0);
  }

  async function pay(payment: object, key: string, status: string) {
    const { id } = (await api('POST', '/payments', { body: payment, headers: { 'idempotency-key': key } }))
      .body;
    return until(async () => {
      const found = (await api('GET', `/payments/${id}`)).body;
      if (found.status !== status) throw new Error(`It is ${found.status}`);
      return found;
    });
  }

  /** What is on the screen now passes axe, holds no markup from users, and is neither cut off nor broken up. */
  async function expectSound({ axe = true } = {}) {
    const { page } = day;
    if (axe && !(await page.evaluate(`'axe' in window`))) await page.evaluate(axeCore.source);
    const faults = await page.evaluate(`(async () => [
        ...(${axe} ? (await axe.run({ resultTypes: ['violations'] })).violations : [])
          .map(({ id, nodes }) => id + ': ' + nodes[0].html),
        ...(document.querySelector('img[onerror]') ? ['markup'] : []),
        ...[document.documentElement, ...document.querySelectorAll('.table')]
          .filter((box) => box.scrollWidth > box.clientWidth)
          .map((box) => 'too wide: ' + box.textContent.slice(0, 40)),
        ...${BROKEN_WORDS},
      ])()`);
    expect([page.url(), faults]).toEqual([page.url(), []]);
  }

  return Object.assign(day, {
    api,
    pay,
    visit,
    press,
    dialog,
    client: () => day.processor.get(RedisQueueClient),
    open: (section: string) => day.page.getByRole('navigation').getByRole('link', { name: section }).click(),
    see: (text: string | RegExp, within = body()) => within.getByText(text).first().waitFor(),
    row: (text: string) => day.page.locator('tbody tr', { hasText: text }),
    region: (name: string) => day.page.getByRole('region', { name }),
    untilRows: (count: number) => until(async () => (await day.page.locator('tbody tr').count()) === count),

    async signIn(key: string) {
      await day.page.goto(`${day.gateway.url}/health/live`);
      await holdKey(key);
      await visit('/');
    },

    /** Has the page read again, as on returning to its tab, so that a test need not wait for the next refresh. */
    untilRefreshed: (what: Locator, count = 1) =>
      until(
        async () => {
          await day.page.evaluate(`dispatchEvent(new Event('visibilitychange'))`);
          return (await what.count()) === count;
        },
        { interval: 200, what: `${count} of ${what}` },
      ),

    /** A payment in this status, under a key of its own. */
    paid: (payment: object, status = 'recorded') => pay(payment, randomUUID(), status),

    async confirm(name: string, within?: Locator) {
      await press(name, within);
      await press(name, dialog());
    },

    async download(name: string) {
      const [file] = await Promise.all([day.page.waitForEvent('download'), press(name)]);
      return readFileSync(await file.path(), 'utf8');
    },

    expectSound,

    /** The open page, once it has loaded, on a phone, a tablet and a small screen. */
    async expectSoundEverywhere() {
      await until(async () => !(await day.page.getByRole('status', { name: 'Loading' }).count()));
      for (const width of [360, 820, 1024]) {
        await day.page.setViewportSize({ width, height: 800 });
        // A table measures itself in one frame, and is stacked in the next.
        await day.page.evaluate(
          'new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))',
        );
        await expectSound({ axe: width === 360 });
      }
    },
  });
}
