import { ProviderBooks, Providers } from '#payments';
import { OPERATION_REQUESTS_QUEUE } from '#topology';
import { MARKUP, REFUNDER_KEY, useConsole } from '../../support/console.js';
import { OWNER_KEY, SUPPORT_KEY } from '../../support/keys.js';
import { aCharge, aPayment } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers();
const day = useConsole(servers, { traffic: true });
const {
  api,
  pay,
  paid,
  visit,
  open,
  see,
  press,
  confirm,
  row,
  region,
  dialog,
  untilRows,
  download,
  expectSound,
} = day;
const field = (name: string) => day.page.locator(`[name=${name}]`);
const refundsOf = async (id: string) => (await api('GET', `/payments/${id}/refunds`)).body.data;

/** As the daily reconciliation does. */
function readFeesAndPayouts() {
  const period = { from: new Date(Date.now() - 3_600_000), to: new Date(Date.now() + 60_000) };
  const call = { signal: AbortSignal.timeout(10_000) };
  return day.processor.get(ProviderBooks).read(day.processor.get(Providers).named('stripe')!, period, call);
}

async function recordMany(count: number, payment_mode: string) {
  const payments = Array.from({ length: count }, () => aPayment({ payment_mode }));
  const { body } = await api('POST', '/payments/batch', { body: { payments } });
  await until(async () => (await api('GET', `/payments/${body.payments.at(-1).id}`)).body.payment_id);
}

describe('the list', () => {
  it('keeps filters, loaded pages and the scroll position over a reload, Back and a link, and refreshes', async () => {
    const held = await paid(
      aCharge('pm_card_visa', { capture: 'manual', payment_mode: 'CARD' }),
      'authorized',
    );
    await recordMany(30, 'CARD');
    await visit('/payments');
    await field('payment_mode').fill('card');
    await day.page.keyboard.press('Enter');
    await row('CARD').nth(24).waitFor();
    await press('Show more');
    await untilRows(31);
    const link = day.page.url();

    await day.page.reload();
    await untilRows(31);
    expect(await field('payment_mode').inputValue()).toBe('card');
    await api('POST', `/payments/${held.id}/capture`, { body: { amount: 50 } });
    await see('Succeeded', row('50.00 USD of 78.40 USD'));

    await field('q').fill('nobody');
    await day.page.keyboard.press('Enter');
    await see('Nothing matches');
    await day.page.goBack();
    await untilRows(31);
    expect([day.page.url(), await field('q').inputValue()]).toEqual([link, '']);

    for (const goBack of [() => day.page.goBack(), () => day.page.locator('a.back').click()]) {
      await row('78.40').getByRole('link').scrollIntoViewIfNeeded();
      const position = await day.page.evaluate('scrollY');
      expect(position).toBeGreaterThan(300);
      await row('78.40').getByRole('link').click();
      await day.page.getByRole('heading', { name: '50.00 USD of 78.40 USD' }).waitFor();
      expect(await day.page.evaluate('scrollY')).toBe(0);
      await goBack();
      await until(async () => (await day.page.evaluate('scrollY')) === position);
    }
  });

  it('shows and exports text as text, and an amount with every digit', async () => {
    const fields = {
      first_name: MARKUP,
      payment_mode: MARKUP,
      amount: '9999999999999.9999',
      // No other test has this currency, so the day's total is this one amount.
      currency: 'CHF',
    };
    await paid(aPayment(fields));
    await visit(`/payments?payment_mode=${encodeURIComponent(MARKUP)}`);
    await see('9,999,999,999,999.9999 CHF', row(MARKUP));
    expect((await download('Export CSV')).trim().split('\n')).toEqual([
      expect.stringContaining('first_name'),
      expect.stringContaining(MARKUP),
    ]);
    await open('Totals');
    await see('9,999,999,999,999.9999 CHF', region('By day'));
  });

  it('moves a chosen period to a new time zone, and refuses one that ends before it starts', async () => {
    await paid(aPayment({ payment_date: '2020-06-01T20:00:00Z', amount: 7 }));
    await visit('/totals');
    await field('from').fill('2020-06-01');
    await field('to').fill('2020-06-30');
    await see('2020-06-02', region('By day'));
    await day.page.getByRole('button', { name: 'Time zone' }).click();
    await field('zone').selectOption('UTC');
    await press('Save');
    await see('2020-06-01', region('By day'));
    expect(day.page.url()).toContain('tz=UTC');
    await visit('/payments?from=2020-06-01&to=2020-06-30&tz=Asia/Tokyo');
    expect(await download('Export CSV')).toMatch(/2020-06-02.05:00/);
    await field('to').fill('2020-05-01');
    await see(/before/, day.page.getByRole('alert'));
    expect(await day.page.getByText(/No payment/).count()).toBe(0);
  });

  it('moves no row under the pointer', async () => {
    await paid(aPayment({ payment_mode: 'STEADY' }));
    await visit('/payments?payment_mode=STEADY');
    const first = day.page.locator('tbody tr').first();
    await first.hover();
    const aimedAt = await first.innerText();
    await paid(aPayment({ payment_mode: 'STEADY', amount: 900 }));
    await day.untilRefreshed(day.page.getByText('The list has changed'));
    expect(await first.innerText()).toBe(aimedAt);
    await day.page.mouse.move(0, 0);
    await see('900.00', first);
  });
});

it('finds a charge by each of its names, and tells its whole story', async () => {
  const endpoint = { url: day.receiver.url, event_types: ['payment.succeeded'] };
  await api('POST', '/admin/endpoints', { body: endpoint });
  const fields = { last_name: 'Quist', payment_ref_no: 'INV 7/é&q=1', metadata: { [MARKUP]: MARKUP } };
  const { id, provider_id } = await pay(aCharge('pm_card_visa', fields), 'order-7', 'succeeded');
  await visit('/payments');
  for (const name of [
    id,
    fields.payment_ref_no,
    'order-7',
    provider_id,
    'quist 78.40',
    `${id.slice(0, 14)}…`,
  ]) {
    const answered = day.page.waitForResponse(/payments\/search/);
    await day.page.getByRole('searchbox').fill(` ${name} `);
    await day.page.keyboard.press('Enter');
    expect([name, (await (await answered).json()).data]).toMatchObject([name, [{ id }]]);
  }
  await row('78.40').getByRole('link').click();
  const timeline = day.page.getByRole('region', { name: 'Timeline' });
  for (const step of ['Pending', 'Charge call', 'Succeeded', 'Webhook from stripe', 'Delivered to']) {
    await see(step, timeline);
  }
  await see(`metadata.${MARKUP}`);
  await expectSound();
  await timeline.getByRole('link', { name: 'Webhook from stripe' }).first().click();
  await day.page.getByRole('link', { name: id }).waitFor();
});

it('re-checks and resolves a payment that needs review', async () => {
  const { id } = await pay(aCharge('account', { provider: 'undecided' }), 'unknown', 'needs_review');
  await visit('/review');
  await press('Re-check');
  await see(/^The provider says: Processing$/);
  await press('Resolve');
  for (const name of [id, '78.40 USD', 'JOHN DOE']) await see(name, dialog());
  await day.page.getByLabel('Outcome').selectOption('failed');
  await day.page.getByLabel('Reason').fill(MARKUP);
  await press('Resolve', dialog());
  await see('The payment is now: Failed');
  await see('Nothing to review');
  await visit(`/payments/${id}`);
  await see(/By .*key_\w{8}.* · <img/);
});

it('captures and refunds a part, keeps the focus, and shows a dispute', async () => {
  const held = await paid(aCharge('pm_card_visa', { capture: 'manual' }), 'authorized');
  await visit(`/payments/${held.id}`);
  await press('Capture');
  await dialog().getByLabel('Amount').fill('50');
  await day.page.keyboard.press('Enter');
  await see('Captured 50.00 USD');
  await day.page.locator('h1:focus', { hasText: '50.00 USD of 78.40 USD' }).waitFor();
  await press('Refund');
  const amount = dialog().getByLabel('Amount, up to 50.00 USD');
  for (const [typed, complaint] of [
    ['50.01', 'Only 50.00 USD is left to refund'],
    ['1,000', 'Write the amount in digits'],
  ]) {
    await amount.fill(typed);
    await day.page.keyboard.press('Enter');
    await see(complaint, dialog().getByRole('alert'));
  }
  await amount.fill('20,00');
  await expectSound();
  await dialog().getByRole('button', { name: 'Refund' }).dblclick();
  await see('Refunded 20.00 USD');
  await see('Partly refunded');
  await see('Succeeded', region('Refunds'));
  expect([day.simulator.refundsOf(held.id).length, (await refundsOf(held.id)).length]).toEqual([1, 1]);
  day.simulator.dispute(held.id);
  await day.untilRefreshed(day.page.getByText('Disputed').first());
  await see('Dispute: ', region('Timeline'));
  expect(await day.page.getByRole('button', { name: 'Refund' }).count()).toBe(0);
});

it('shows a refund that is still queued, offers only the rest, and names who asked for each', async () => {
  const { id } = await paid(aPayment({ amount: 100, currency: 'EUR' }));
  await day.client().inspector.pause(OPERATION_REQUESTS_QUEUE);
  try {
    const headers = { 'idempotency-key': 'first' };
    await api('POST', `/payments/${id}/refunds`, { key: OWNER_KEY, body: { amount: 70 }, headers });
    await day.signIn(REFUNDER_KEY);
    await visit(`/payments/${id}`);
    await see('Queued', row('70.00 EUR'));
    await press('Refund');
    await see('on top of 1 refund still under way', dialog());
    expect(await dialog().getByLabel('Amount, up to 30.00 EUR').inputValue()).toBe('30.00');
  } finally {
    await day.client().inspector.resume(OPERATION_REQUESTS_QUEUE);
  }
  await press('Refund', dialog());
  await see('Refunded 30.00 EUR');
  for (const [client, amount] of [
    ['owner', '70.00'],
    ['refunder', '30.00'],
  ]) {
    await visit(`/payments/${id}`);
    await see(client, region('Refunds').locator('tr', { hasText: amount }));
    await see(`${amount} EUR · By ${client}`, region('Timeline'));
    await visit(`/audit?client=${client}`);
    await day.untilRefreshed(row(id.slice(0, 14)).getByText(`Amount: ${amount}`));
  }
});

it("shows a checkout's declines and its order's other attempts, and refreshes it", async () => {
  const fields = {
    payment_method: null,
    checkout: 'hosted',
    return_url: 'https://shop.example/back',
    order_ref: 'Order 9',
  };
  const first = await paid(aCharge('', fields), 'requires_action');
  const { id, next_action } = await paid(aCharge('', fields), 'requires_action');
  await fetch(`${next_action.redirect_url}?fail`, { redirect: 'manual' });
  await visit(`/payments/${id}`);
  await see('Test mode');
  await see('A later payment for its order took its place', row(first.id.slice(0, 14)));
  await see('Generic decline', region('Declined in this checkout'));
  await day.expectSoundEverywhere();
  // The dialog is opened first, since a routine check that finds the payment paid takes the button away.
  await press('Refresh');
  await fetch(`${next_action.redirect_url}?pay&silent`, { redirect: 'manual' });
  await press('Refresh', dialog());
  await see('The payment is now: Succeeded');
  await see('Succeeded', row('This one'));
  expect(await region('Declined in this checkout').locator('tbody tr').count()).toBe(1);
});

it('gives the sum of the movements as the net, and leads from a dispute and a payout to their payment', async () => {
  const { id } = await paid(aCharge('pm_card_visa', { amount: 200, currency: 'GBP' }), 'succeeded');
  await api('POST', `/payments/${id}/refunds`, {
    body: { amount: 20 },
    headers: { 'idempotency-key': 'part', prefer: 'wait=10' },
  });
  day.simulator.openDispute(id, 5000);
  await until(async () => (await api('GET', `/payments/${id}`)).body.dispute);
  const payout = day.simulator.payOut('gbp');
  await readFeesAndPayouts();
  const [{ amount: net }] = (await api('GET', '/admin/movements/sums?currency=GBP')).body.data;
  const shownNet = `${net.slice(0, -2)} GBP`;

  for (const page of ['/totals', '/accounts', '/movements?currency=GBP']) {
    await visit(page);
    const sums = day.page.getByRole('region', { name: /^Net by/ }).locator('tr', { hasText: 'GBP' });
    await see(shownNet, sums.locator('[data-label=Net]'));
    expect(await sums.innerText()).toMatch(/200.00 GBP\s+-20.00 GBP\s+-50.00 GBP\s+-[\d.]*[1-9][\d.]* GBP/);
  }
  expect(await download('Export CSV')).toMatch(/dispute,'?-50/);
  await row('Refund')
    .getByRole('link', { name: payout.slice(0, 14) })
    .press('Enter');
  await day.page.getByRole('heading', { name: `Payout of ${shownNet}` }).waitFor();
  await see('Nothing', region('Details'));
  await day.expectSoundEverywhere();
  await open('Payouts');
  await see(shownNet, row(payout.slice(0, 14)));
  await open('Disputes');
  await row('50.00 GBP').getByRole('link').press('Enter');
  await see('Needs response', region('Disputes'));
  await press('Refund');
  await dialog().getByLabel('Amount, up to 130.00 GBP').waitFor();
});

it('closes a period by keyboard', async () => {
  await visit('/movements');
  await see('No period is closed');
  await day.page.getByRole('button', { name: 'Close a period' }).press('Enter');
  await dialog().locator('input:focus').fill('2019-12-31');
  await day.page.keyboard.press('Enter');
  await see('The books are closed through 2019-12-31 (Asia/');
  await day.page.locator('button:focus', { hasText: 'Close a period' }).waitFor();
});

it('drops a question on Back, and cancels when it is confirmed', async () => {
  const { id } = await paid(aPayment({ payment_mode: 'MISTAKE' }));
  await visit('/payments?payment_mode=MISTAKE');
  await row('MISTAKE').getByRole('link').click();
  await press('Cancel payment');
  await dialog().waitFor();
  await day.page.goBack();
  await dialog().waitFor({ state: 'detached' });
  expect((await api('GET', `/payments/${id}`)).body.status).toBe('recorded');
  await day.page.goForward();
  await confirm('Cancel payment');
  await see('Canceled the payment');
  await see('Canceled', region('Details'));
});

it("erases one payment, and leads to the payer's others", async () => {
  const name = 'Ximena de la Vega';
  const payer = { first_name: null, last_name: null, payer_name: name };
  const [first, second] = [await paid(aPayment(payer)), await paid(aPayment(payer))];
  await visit(`/payments/${first.id}`);
  await see(name, region('Details'));
  await confirm('Redact');
  await see("Erased the payer's name and metadata from this one payment");
  await dialog()
    .getByRole('link', { name: `payments of ${name}` })
    .click();
  await untilRows(1);
  await row(name).getByRole('link').click();
  await see(second.id);
  await confirm('Redact');
  await see('Erased', region('Details'));
  // The page can show the erasure before the answer closes the question. No other dialog may follow that one.
  await dialog().waitFor({ state: 'detached' });
});

it('offers a key exactly what it may do', async () => {
  const { id } = await paid(aPayment());
  for (const [key, label, buttons] of [
    [SUPPORT_KEY, 'Read-only, as support', []],
    [REFUNDER_KEY, 'As refunder, who may refund', ['Refund']],
  ] as const) {
    await day.signIn(key);
    await see(label);
    await visit('/payments/import');
    await see("This page needs an admin's key");
    await visit('/queues');
    await region('Consumers').locator('tbody').waitFor();
    expect(await day.page.locator('main button').allInnerTexts()).toEqual([]);
    const refundsRead = day.page.waitForResponse(/refunds$/);
    await visit(`/payments/${id}`);
    await Promise.all([refundsRead, see('Recorded', region('Timeline'))]);
    await until(
      async () => (await day.page.locator('main button').allInnerTexts()).join() === buttons.join(),
    );
  }
});
