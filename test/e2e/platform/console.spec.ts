import { readFileSync } from 'node:fs';
import axe from 'axe-core';
import type { Browser, Locator, Page } from 'playwright-core';
import { RedisQueueClient } from '#queue';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import { bootProcessor, migrateDatabase, request, type TestProcessor } from '../../support/apps.js';
import { launchChromium } from '../../support/browser.js';
import { bury, REFUSING_QUEUE, RefusingListener } from '../../support/dead-letters.js';
import { ADMIN_KEY, API_KEY } from '../../support/keys.js';
import { startGateway } from '../../support/paybelt-process.js';
import { aCharge, aPayment } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { OUTBOUND_ENV } from '../../support/webhook-endpoints.js';
import { type Receiver, startReceiver } from '../../support/webhook-receiver.js';

// The tests follow one operator through a day, so each starts from what the one before has left.
const MARKUP = '<img src=x onerror=alert(1)>';
const WEBHOOK_SECRET = 'whsec_of_the_tests';
const DESKTOP = { width: 1280, height: 800 };
const PHONE = { width: 360, height: 740 };

const servers = useServers({ ownMysql: true });
const mishaps: string[] = [];
let simulator: Simulator;
let receiver: Receiver;
let gateway: Awaited<ReturnType<typeof startGateway>>;
let processor: TestProcessor;
let browser: Browser;
let page: Page;

beforeAll(async () => {
  [simulator, receiver] = await Promise.all([startSimulator(), startReceiver()]);
  const env = {
    ...servers.env,
    ...simulator.env,
    ...OUTBOUND_ENV,
    STATUS_CHECK_DELAY_MS: '20',
    REVIEW_AFTER_MS: '1',
    WEBHOOK_SOURCE_STRIPE: `stripe:${WEBHOOK_SECRET}`,
    WEBHOOK_SOURCE_SHOP: 'none',
  };
  await migrateDatabase(env);
  // The gateway is a real process, since it serves the console from the build.
  [gateway, processor, browser] = await Promise.all([
    startGateway(env),
    bootProcessor(env, { controllers: [RefusingListener] }),
    launchChromium(),
  ]);
  simulator.sendEventsTo({ url: `${gateway.url}/webhooks/stripe`, secret: WEBHOOK_SECRET });
  page = await browser.newPage({ viewport: DESKTOP, reducedMotion: 'reduce' });
  page.setDefaultTimeout(20_000);
  page.on('pageerror', ({ message }) => mishaps.push(message));
  page.on('dialog', (dialog) => mishaps.push(`A script ran: ${dialog.message()}`));
  page.on('request', (sent) => sent.url().includes(gateway.url) || mishaps.push(sent.url()));
  page.on('console', (line) => /Content.Security.Policy/i.test(line.text()) && mishaps.push(line.text()));
});

afterEach(() => expect(mishaps.splice(0)).toEqual([]));

afterAll(async () => {
  await Promise.all([browser.close(), gateway.kill(), processor.close(), simulator.close()]);
  receiver.close();
});

const client = () => processor.get(RedisQueueClient);
const open = (section: string) => page.getByRole('navigation').getByRole('link', { name: section }).click();
const see = (text: string | RegExp, within = page.locator('body')) =>
  within.getByText(text).first().waitFor();
const press = (name: string, within = page.locator('body')) =>
  within.getByRole('button', { name, exact: true }).first().click();
const row = (text: string) => page.locator('tbody tr', { hasText: text });
const dialog = () => page.getByRole('dialog');
const untilRows = (count: number) => until(async () => (await page.locator('tbody tr').count()) === count);

async function confirm(name: string, within?: Locator) {
  await press(name, within);
  await press(name, dialog());
}

async function download(name: string) {
  const [file] = await Promise.all([page.waitForEvent('download'), press(name)]);
  return readFileSync(await file.path(), 'utf8');
}

async function pay(payment: object, key: string, status: string) {
  const headers = { 'idempotency-key': key };
  const { id } = (await request(gateway.url, 'POST', '/payments', { body: payment, headers })).body;
  return until(async () => {
    const { body } = await request(gateway.url, 'GET', `/payments/${id}`);
    return body.status === status && body;
  });
}

/** What is on the screen now passes axe, holds no markup from users, and needs no sideways scrolling. */
async function expectSound() {
  if (!(await page.evaluate(`'axe' in window`))) await page.evaluate(axe.source);
  const faults = await page.evaluate(`axe.run({ resultTypes: ['violations'] }).then(({ violations }) => [
    ...violations.map(({ id, nodes }) => id + ': ' + nodes[0].html),
    ...(document.querySelector('main img[onerror]') ? ['markup'] : []),
    ...(document.documentElement.scrollWidth > innerWidth ? ['too wide'] : []),
  ])`);
  expect([page.url(), faults]).toEqual([page.url(), []]);
}

it('asks for an admin key, by keyboard, and keeps it over a reload', async () => {
  const answer = await page.goto(`${gateway.url}/console`);
  expect(answer!.headers()['content-security-policy']).toContain("default-src 'self'");
  await page.locator('input:focus').fill(API_KEY);
  await page.keyboard.press('Enter');
  await see('That is not an admin key.');
  await expectSound();
  await page.locator('input:focus').fill(` ${ADMIN_KEY} `);
  await page.keyboard.press('Enter');
  await see('Keeping up.');
  await page.reload();
  await see('1 processor on');
  expect(page.url()).not.toContain(ADMIN_KEY);
});

it.each([
  ['Payments', 'No payments yet'],
  ['Needs review', 'Nothing to review'],
  ['Totals', 'No payments on these days'],
  ['Dead letters', 'No dead letters'],
  ['Webhooks in', 'Nothing received'],
  ['Webhooks out', 'No endpoints'],
  ['Audit', 'No changes yet'],
])('says on an empty %s page: %s', async (section, text) => {
  await open(section);
  await see(text);
  expect(await page.title()).toBe(`${section} · Paybelt`);
});

it('pauses a queue by keyboard, charts the backlog, and resumes', async () => {
  await page.getByRole('link', { name: 'Queues', exact: true }).press('Enter');
  await page.locator('h1:focus', { hasText: 'Queues' }).waitFor();
  await see(String(process.pid));
  const payments = page.getByRole('row', { name: /^payments / });
  await payments.getByRole('button').press('Enter');
  await dialog().waitFor();
  await expectSound();
  await page.keyboard.press('Escape');
  await dialog().waitFor({ state: 'detached' });
  await page.locator('button:focus', { hasText: 'Pause' }).press('Enter');
  await page.locator('button:focus', { hasText: 'Cancel' }).press('Tab');
  await page.keyboard.press('Enter');
  await payments.locator('button:focus', { hasText: 'Resume' }).waitFor();

  const body = { payments: Array.from({ length: 60 }, () => aPayment()) };
  await request(gateway.url, 'POST', '/payments/batch', { body });
  await open('Overview');
  const chart = (name: string) => page.getByRole('region', { name });
  await see(/^[1-9].* \/s$/, chart('Intake'));
  await see(/^60$/, chart('Backlog'));
  await see(/^[1-9].* m?s$/, chart('Oldest waiting'));
  await see('payments has 60 waiting');

  await open('Queues');
  await press('Resume');
  await open('Overview');
  await see(/^[1-9].* \/s$/, chart('Throughput'));
  await see('Keeping up.');
});

it('pages, filters, exports and totals the payments', async () => {
  const fields = { first_name: MARKUP, payment_mode: MARKUP, amount: '9999999999999.9999', currency: 'EUR' };
  await pay(aPayment(fields), 'large', 'recorded');
  await open('Payments');
  await untilRows(25);
  await press('Show more');
  await untilRows(50);
  await page.getByLabel('Mode').fill(MARKUP);
  await page.keyboard.press('Enter');
  await untilRows(1);
  await see('9,999,999,999,999.9999 EUR', row(MARKUP));
  expect((await download('Export CSV')).trim().split('\n')).toEqual([
    expect.stringContaining('first_name'),
    expect.stringContaining(MARKUP),
  ]);
  await open('Totals');
  await see('300,015.00', row('Not given'));
});

it('adds an endpoint, says what is wrong with one, and shows the secret once', async () => {
  await open('Webhooks out');
  await press('Add endpoint');
  await page.getByLabel('URL').fill(receiver.url);
  await page.getByLabel('Description').fill(MARKUP);
  await page.getByLabel('Event types').fill('<b>');
  await press('Add endpoint', dialog());
  await see('event_types', dialog().getByRole('alert'));
  await page.getByLabel('Event types').fill('payment.*');
  await press('Add endpoint', dialog());
  await see(/^whsec_/, dialog());
  await press('Done');
  await see(MARKUP, row(receiver.url));
});

it('finds a charge by each of its names, and tells its whole story', async () => {
  const fields = { payment_ref_no: 'INV 7/é&q=1', metadata: { [MARKUP]: MARKUP } };
  const { id, provider_id } = await pay(aCharge('pm_card_visa', fields), 'order-7', 'succeeded');
  await open('Payments');
  for (const name of [id, fields.payment_ref_no, 'order-7', provider_id]) {
    for (const [query, text] of [
      ['none such', 'Nothing matches'],
      [` ${name} `, '78.40 USD'],
    ]) {
      await page.getByRole('searchbox').fill(query);
      await page.keyboard.press('Enter');
      await see(text);
    }
  }
  await row('78.40').getByRole('link').click();
  const timeline = page.getByRole('region', { name: 'Timeline' });
  for (const step of ['Pending', 'Charge call', 'Succeeded', 'Webhook from stripe', 'Delivered to']) {
    await see(step, timeline);
  }
  await see(`metadata.${MARKUP}`);
  await expectSound();
  await timeline.getByRole('link', { name: 'Webhook from stripe' }).click();
  await page.getByRole('link', { name: id }).waitFor();
});

it('re-checks and resolves a payment that needs review', async () => {
  const { id } = await pay(aCharge('pm_processing_forever'), 'unknown', 'needs_review');
  const checks = async () =>
    (await request(gateway.url, 'GET', `/payments/${id}/events`)).text.split('"call":"check"').length;
  const before = await checks();
  await open('Needs review');
  await press('Re-check');
  await until(async () => (await checks()) > before);
  await press('Resolve');
  await page.getByLabel('Outcome').selectOption('failed');
  await page.getByLabel('Reason').fill(MARKUP);
  await press('Resolve', dialog());
  await see('Nothing to review');
  await page.goto(`${gateway.url}/console#/payments/${id}`);
  await see(new RegExp(`By key_\\w{8} · <img`));
});

it('groups dead letters, and replays or discards one, a group and all', async () => {
  await bury(client(), { [MARKUP]: 3, 'The bank is closed': 2, 'No such account': 1 });
  processor.get(RefusingListener).isMended = true;
  await open('Dead letters');
  await see(`${REFUSING_QUEUE} · 6 dead letters`);
  await page.locator('summary', { hasText: 'img src' }).press('Enter');
  await page.locator('tbody summary').first().press('Enter');
  await see(`{"error":"${MARKUP}"`);
  await expectSound();
  await press('Replay');
  await untilRows(2);
  await confirm('Discard');
  await untilRows(1);
  await confirm('Discard this group');
  await see('3 dead letters');
  await confirm('Replay all');
  await see('No dead letters');
  await until(() => processor.get(RefusingListener).handled.length === 4);
});

it('shows what a source has sent', async () => {
  const body = `{"note":"${MARKUP}","id":12345678901234567890}`;
  await request(gateway.url, 'POST', '/webhooks/shop', { body });
  await until(() => servers.database.count('webhook_events', `source = 'shop'`));
  await open('Webhooks in');
  await see('/webhooks/shop');
  await page.getByRole('combobox', { name: 'Source' }).selectOption('shop');
  const received = page.getByRole('region', { name: 'Received' });
  await received.getByRole('cell', { name: 'stripe' }).first().waitFor({ state: 'detached' });
  await received.getByRole('link').click();
  await see(`"note": "${MARKUP}", "id": 12345678901234567890`);
  await expectSound();
  expect(await download('Download body')).toBe(body);
  await press('Replay');
  await see('No listener subscribes');
});

it("shows an endpoint's attempts, and acts on it", async () => {
  receiver.respond = (response) => response.writeHead(500).end(MARKUP);
  await open('Webhooks out');
  await page.getByRole('link', { name: receiver.url }).click();
  await press('Send a test');
  await see(`HTTP 500: ${MARKUP}`);
  await expectSound();
  receiver.respond = (response) => response.end();
  await press('Send again', row('endpoint.test'));
  await see('Succeeded', row('endpoint.test'));

  const calls = receiver.calls.length;
  await press('Replay since');
  await page.getByLabel('Since').fill('2020-01-01T00:00');
  await page.getByLabel('Which').selectOption('all');
  await press('Replay since', dialog());
  await receiver.untilCalls(calls + 2);

  await press('Edit');
  await page.getByLabel('Description').fill('The ledger');
  await press('Edit', dialog());
  await see('The ledger', page.locator('dl'));
  await confirm('Rotate secret');
  await press('Done');
  await confirm('Disable');
  await press('Enable');
  await see('Enabled', page.locator('dl'));
  await confirm('Delete');
  await see('No endpoints');
  await open('Audit');
  await see('204', row('DELETE /admin/endpoints/'));
});

it('fits a phone, and passes axe in the dark too', async () => {
  processor.get(RefusingListener).isMended = false;
  await bury(client(), { ['x'.repeat(300)]: 1 });
  await pay(aCharge('pm_processing_forever'), 'unknown again', 'needs_review');
  await page.setViewportSize(PHONE);
  await page.emulateMedia({ colorScheme: 'dark' });
  for (const link of await page.getByRole('navigation').getByRole('link').all()) {
    await link.click();
    await until(async () => !(await page.getByRole('status', { name: 'Loading' }).count()));
    await expectSound();
  }
  await page.setViewportSize(DESKTOP);
});

it('says that there is no such page, or payment', async () => {
  await page.goto(`${gateway.url}/console#/nowhere`);
  await see('The console has no such page');
  await page.goto(`${gateway.url}/console#/payments/pay_0`);
  await see('No payment has this id', page.getByRole('alert'));
});

it('shows that it is loading, then that MySQL does not answer, and recovers', async () => {
  servers.mysql.freeze();
  try {
    await open('Totals');
    await page.getByRole('status', { name: 'Loading' }).waitFor();
    await see('MySQL is unavailable', page.getByRole('alert'));
  } finally {
    servers.mysql.thaw();
  }
  await press('Try again');
  await see('Not given');
});

it('says that no processor is running, and that the gateway is gone', async () => {
  await open('Overview');
  await processor.close();
  await see('No processor is running.');
  gateway.freeze();
  await see('The gateway does not answer. What you see may be out of date.');
  gateway.thaw();
  await see('No processor is running.');
});

it('forgets the key on signing out', async () => {
  await press('Sign out');
  await page.getByLabel('Admin key').waitFor();
});
