import { randomUUID } from 'node:crypto';
import { MARKUP, useConsole } from '../../support/console.js';
import {
  clearDeadLetters,
  deadLetter,
  REFUSING_QUEUE,
  RefusingListener,
} from '../../support/dead-letters.js';
import { ADMIN_KEY, API_KEY } from '../../support/keys.js';
import { aCharge, aPayment } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers();
const day = useConsole(servers, { traffic: true });
const { api, paid, visit, open, see, press, confirm, row, region, dialog, untilRows, download, expectSound } =
  day;
const field = (name: string) => day.page.locator(`[name=${name}]`);
const listener = () => day.processor.get(RefusingListener);
const deadCount = async () => (await day.client().inspector.stats(REFUSING_QUEUE)).dead;

/** Each test's endpoint has a path of its own, so that a late call of another test is not taken for one of its. */
let path: string;
beforeEach(() => void (path = `/${randomUUID()}`));
const calls = () => day.receiver.calls.filter((call) => call.path === path);

async function addEndpoint(fields: object = {}): Promise<string> {
  const body = { url: day.receiver.url + path, event_types: ['payment.failed'], ...fields };
  return (await api('POST', '/admin/endpoints', { body })).body.id;
}

afterEach(async () => {
  await clearDeadLetters(day.client(), listener());
  day.receiver.respond = (response) => response.end();
  for (const { id } of (await api('GET', '/admin/endpoints')).body.data) {
    await api('DELETE', `/admin/endpoints/${id}`);
  }
});

it('asks for an admin key, by keyboard, keeps it over a reload, and forgets it on signing out', async () => {
  await day.page.evaluate('sessionStorage.clear()');
  const answer = await day.page.goto(`${day.gateway.url}/console`);
  expect(answer!.headers()['content-security-policy']).toContain("default-src 'self'");
  await day.page.locator('input:focus').fill(API_KEY);
  await day.page.keyboard.press('Enter');
  await see('That is not the key of an admin or a viewer.');
  await expectSound();
  await day.page.locator('input:focus').fill(` ${ADMIN_KEY} `);
  await day.page.keyboard.press('Enter');
  await see('Keeping up.');
  await day.page.reload();
  await see('1 processor are up');
  expect(day.page.url()).not.toContain(ADMIN_KEY);
  await press('Sign out');
  await day.page.getByLabel('Key').waitFor();
});

it('says that there is no such page, or payment', async () => {
  await visit('/nowhere');
  await see('The console has no such page');
  await visit('/payments/pay_0');
  await see('No payment has this id', day.page.getByRole('alert'));
});

it('pauses a queue by keyboard, charts the backlog, and resumes', async () => {
  await visit('/');
  await day.page.getByRole('link', { name: 'Queues', exact: true }).press('Enter');
  await day.page.locator('h1:focus', { hasText: 'Queues' }).waitFor();
  await see(String(process.pid));
  const payments = day.page.getByRole('row', { name: /^payments / });
  await payments.getByRole('button').press('Enter');
  await dialog().waitFor();
  await expectSound();
  await day.page.keyboard.press('Escape');
  await dialog().waitFor({ state: 'detached' });
  await day.page.locator('button:focus', { hasText: 'Pause' }).press('Enter');
  await day.page.locator('button:focus', { hasText: 'Go back' }).press('Tab');
  await day.page.keyboard.press('Enter');
  await payments.locator('button:focus', { hasText: 'Resume' }).waitFor();

  const body = { payments: Array.from({ length: 60 }, () => aPayment()) };
  await api('POST', '/payments/batch', { body });
  await open('Overview');
  await see(/^[1-9].* \/s$/, region('Intake'));
  await see(/^(6\d|[7-9]\d|1\d\d)$/, region('Backlog'));
  await see(/^[1-9].* m?s$/, region('Oldest unfinished'));
  await see(/payments has \d+ unfinished/);

  await open('Queues');
  await press('Resume');
  await open('Overview');
  await see(/^[1-9].* \/s$/, region('Throughput'));
  await see('Keeping up.');
});

it('purges what was counted while more arrives, and unbinds a queue from each of its two exchanges', async () => {
  for (const exchange of ['news', 'sports']) await day.client().bind(exchange, 'abandoned');
  for (const topic of ['a', 'b']) await day.client().broadcast('news', topic, {});
  await visit('/queues');
  const subscription = (exchange: string) => region('Subscriptions').locator('tr', { hasText: exchange });
  await press('Purge', subscription('news'));
  await see('Delete 2 waiting messages', dialog());
  await day.client().broadcast('news', 'later', {});
  await press('Purge', dialog());
  await see('Deleted 2 messages of abandoned');

  await press('Unbind', subscription('news'));
  await see('It keeps what it holds, since it is also bound to sports', dialog());
  await press('Unbind', dialog());
  await subscription('news').waitFor({ state: 'detached' });
  await region('Subscriptions').locator('h2:focus').waitFor();
  expect((await day.client().inspector.stats('abandoned')).waiting).toBe(1);
  await confirm('Unbind', subscription('sports'));
  await see('Unbound abandoned from sports');
  await open('Audit');
  await day.untilRefreshed(row('DELETE /admin/subscriptions/sports').getByText('Queue deleted · Deleted: 1'));
  await see('Deleted: 2', row('news/abandoned/purge'));
  await see(/^Deleted: 0$/, row('DELETE /admin/subscriptions/news'));
});

it('leads from the status to a suspect period, and closes it', async () => {
  await servers.database.query(
    `INSERT INTO suspect_periods (id, cause, starts_at, ends_at, opened_at)
     VALUES ('sp_1', 'mysql_went_back', '2020-06-01 10:00', '2020-06-01 11:00', '2020-06-01 12:00')`,
  );
  await visit('/');
  await region('System status').getByRole('link', { name: 'Open Needs review' }).first().press('Enter');
  await see('MySQL lost commits, or may have', row('2020-06-01 15:30:00'));
  await see('Redis can put back what MySQL has stored since');
  await day.expectSoundEverywhere();
  await confirm('Close');
  await see('Nothing: closed on');
  await region('Suspect periods').locator('h2:focus').waitFor();
});

describe('dead letters', () => {
  it('are grouped, and replayed or discarded: one, a group and all', async () => {
    await deadLetter(day.client(), { [MARKUP]: 3, 'The bank is closed': 2, 'No such account': 1 });
    listener().isMended = true;
    await visit('/dead-letters');
    await see(`${REFUSING_QUEUE} · 6 dead letters`);
    await day.page.locator('summary', { hasText: 'img src' }).press('Enter');
    await day.page.locator('tbody summary').first().press('Enter');
    await see(`{"error":"${MARKUP}"`);
    await expectSound();
    // The second click would land on the next row's button.
    await day.page.getByRole('button', { name: 'Replay', exact: true }).first().dblclick({ delay: 300 });
    await day.page.mouse.move(0, 0);
    await untilRows(2);
    await confirm('Discard');
    await untilRows(1);
    await confirm('Discard this group');
    await see('3 dead letters');
    await confirm('Replay all');
    await see('No dead letters');
    await until(() => listener().handled.length === 4);
  });

  it('are said to have failed again after a replay', async () => {
    await deadLetter(day.client(), { 'The bank is closed': 1 });
    await visit('/dead-letters');
    await confirm('Replay all');
    await see('A replayed letter has failed again: The bank is closed');
  });

  it('are discarded only if they were counted', async () => {
    await deadLetter(day.client(), { 'The bank is closed': 3 });
    await visit('/dead-letters');
    await see(`${REFUSING_QUEUE} · 3 dead letters`);
    await press('Discard all');
    await deadLetter(day.client(), { 'The bank is closed': 4 });
    await see(`${REFUSING_QUEUE} · 7 dead letters`);
    await see('Discard 3 dead letters', dialog());
    await press('Discard all', dialog());
    await see('Discarded 3 dead letters');
    expect(await deadCount()).toBe(4);
  });

  it('are marked where a payload or the list of causes is cut', async () => {
    const names = Array.from(
      { length: 120 },
      (_, n) => `Cause ${n.toString(2).replace(/0/g, 'o').replace(/1/g, 'x')}`,
    );
    await deadLetter(day.client(), {
      ...Object.fromEntries(names.map((name) => [name, 1])),
      ['Long '.repeat(2000)]: 2,
    });
    await visit('/dead-letters');
    await see(/These are the 100 largest groups/);
    await day.page.locator('summary', { hasText: /Long .*…$/ }).click();
    await day.page.locator('details', { hasText: 'Long' }).locator('tbody summary').first().click();
    await see(/The start of the payload, which has 10,0\d\d bytes/);
  });
});

it('shows what a source has sent, and no filter that it does not apply', async () => {
  const body = `{"note":"${MARKUP}","id":12345678901234567890}`;
  await api('POST', '/webhooks/shop', { body });
  await until(() => servers.database.count('webhook_events', `source = 'shop'`));
  await visit('/webhooks?source=shop&event_type=order.paid');
  await see('Nothing fits these filters');
  await field('source').selectOption('');
  await see('shop', region('Received').locator('tbody'));
  expect([await field('event_type').inputValue(), day.page.url()]).toEqual([
    '',
    expect.stringMatching(/webhooks$/),
  ]);
  await see('/webhooks/shop');
  await day.page.getByRole('combobox', { name: 'Source' }).selectOption('shop');
  const received = day.page.getByRole('region', { name: 'Received' });
  await until(async () => (await received.getByRole('link').count()) === 1);
  await received.getByRole('link').click();
  await see(`"note": "${MARKUP}", "id": 12345678901234567890`);
  await expectSound();
  expect(await download('Download body')).toBe(body);
  await press('Replay');
  await see('No listener subscribes');
});

describe('an endpoint', () => {
  it('is added, and its secret outlasts Escape and Back', async () => {
    await visit('/');
    await open('Webhooks out');
    await press('Add endpoint');
    await day.page.getByLabel('URL').fill(day.receiver.url);
    await day.page.getByLabel('Description').fill(MARKUP);
    await day.page.getByLabel('Event types').fill('<b>');
    await press('Add endpoint', dialog());
    await see('event_types', dialog().getByRole('alert'));
    await day.page.getByLabel('Event types').fill('payment.failed');
    // The second click lands on the dialog that shows the secret, and must not close it.
    await dialog().getByRole('button', { name: 'Add endpoint' }).dblclick({ delay: 300 });
    await see(/^whsec_/, dialog());
    for (let n = 0; n < 3; n++) await day.page.keyboard.press('Escape');
    await day.page.goBack();
    await press('Copy');
    await see('Copied.');
    expect(await day.page.evaluate('navigator.clipboard.readText()')).toBe(
      await dialog().locator('pre').innerText(),
    );
    expect((await api('GET', '/admin/endpoints')).body.data).toHaveLength(1);
    await press('Done');
    await open('Webhooks out');
    await see(MARKUP, row(day.receiver.url));
  });

  it('shows its attempts, and is acted on', async () => {
    // Retry-After keeps the automatic retry from crossing the one that the operator asks for.
    day.receiver.respond = (response) => response.writeHead(500, { 'retry-after': '3600' }).end(MARKUP);
    const id = await addEndpoint();
    await visit(`/endpoints/${id}`);
    await press('Send a test');
    await day.untilRefreshed(day.page.getByText(`HTTP 500: ${MARKUP}`));
    await expectSound();
    day.receiver.respond = (response) => response.end();
    await press('Send again', row('endpoint.test'));
    await day.untilRefreshed(row('endpoint.test').getByText('Succeeded'));

    await paid(aCharge('pm_card_chargeDeclined'), 'failed');
    await until(async () => {
      const { data } = (await api('GET', `/admin/endpoints/${id}/deliveries?status=succeeded`)).body;
      return data.some(({ event_type }: any) => event_type === 'payment.failed');
    });
    const callsBefore = calls().length;
    await press('Replay since');
    await day.page.getByLabel('Since').fill('2999-01-01T00:00');
    await press('Replay since', dialog());
    await see('There was nothing to send');
    await press('Replay since');
    await day.page.getByLabel('Since').fill('2020-01-01T00:00');
    await day.page.getByLabel('Which').selectOption('all');
    await press('Replay since', dialog());
    await until(() => calls().length > callsBefore);

    await press('Edit');
    await day.page.getByLabel('Description').fill('The ledger');
    await press('Edit', dialog());
    await see('The ledger', day.page.locator('dl'));
    await confirm('Rotate secret');
    await press('Done');
    await confirm('Disable');
    await see('Disabled', day.page.locator('dl'));
    expect(await day.page.getByRole('button', { name: 'Send again' }).count()).toBe(0);
    await press('Enable');
    await see('Enabled', day.page.locator('dl'));
    await confirm('Delete');
    await see('No endpoints');
  });

  it('keeps its other headers when one is added, and a change that was made meanwhile', async () => {
    const id = await addEndpoint({ headers: { 'x-kept': 'a', 'x-old': 'b' } });
    await visit(`/endpoints/${id}`);
    await press('Edit');
    await api('PATCH', `/admin/endpoints/${id}`, { body: { description: 'By a colleague' } });
    await press('Edit', dialog());
    await see(/changed/, dialog().getByRole('alert'));
    await press('Go back');
    await see('By a colleague');
    await press('Edit');
    await field('headers').fill('X-New: c:d');
    await day.page.getByLabel('Remove the header x-old').press('Space');
    await expectSound();
    await press('Edit', dialog());
    await see('Saved');
    await press('Send a test');
    const { headers } = await until(() => calls()[0]);
    expect([headers['x-kept'], headers['x-old'], headers['x-new']]).toEqual(['a', undefined, 'c:d']);
    await see('By a colleague');
  });

  it('forwards received webhooks, and leads from a call to its webhook', async () => {
    await visit(`/endpoints/${await addEndpoint()}`);
    await press('Edit');
    await field('event_types').fill('');
    await field('webhook_topics').fill('till.#');
    await press('Edit', dialog());
    await see('till.#', region('Details'));
    await api('POST', '/webhooks/till', { body: { note: 'Passed on' } });
    await until(() => calls()[0]);
    await day.untilRefreshed(region('Deliveries').getByRole('link'));
    await region('Deliveries').getByRole('link').click();
    await see('"note": "Passed on"');
  });

  it('explains a failed call in words, and shows that it was deleted', async () => {
    day.receiver.respond = (response) => response.destroy();
    const id = await addEndpoint();
    await visit(`/endpoints/${id}`);
    await press('Send a test');
    await day.untilRefreshed(day.page.getByText('The connection was closed before an answer came').first());
    await api('DELETE', `/admin/endpoints/${id}`);
    await day.untilRefreshed(day.page.getByRole('button', { name: 'Send a test' }), 0);
    await day.page.getByRole('alert').waitFor();
    expect(await day.page.locator('main').innerText()).not.toMatch(/Enabled|Failing|Send a test/);
  });
});

it('fits a phone in dark colours, a tablet and a small screen, and breaks no ordinary word', async () => {
  await deadLetter(day.client(), { ['x'.repeat(300)]: 1 });
  await addEndpoint({ description: MARKUP });
  const { id } = await paid(aCharge('account', { provider: 'undecided' }), 'needs_review');
  await day.page.emulateMedia({ colorScheme: 'dark' });
  await visit('/');
  await see('Overview');
  for (const link of await day.page.getByRole('navigation').getByRole('link').all()) {
    await link.click();
    await day.expectSoundEverywhere();
  }
  // The other tests must meet neither the review in the status, nor the event of its end at their endpoints.
  const resolved = await api('POST', `/admin/payments/${id}/resolve`, {
    body: { status: 'failed', reason: 'Not at the bank' },
    headers: { prefer: 'wait=20' },
  });
  expect(resolved.body.status).toBe('failed');
});
