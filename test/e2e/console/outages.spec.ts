import { useConsole } from '../../support/console.js';
import { aPayment } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers({ ownMysql: true });
const day = useConsole(servers);
const { api, visit, open, see, region } = day;
const statusBar = () => region('System status');

// It is one test, because it starts with no data and ends with no servers.
it('tells the truth from its first start, through an outage of MySQL, to the loss of everything', async () => {
  await visit('/');
  for (const [section, text] of [
    ['Payments', 'No payments yet'],
    ['Needs review', 'Nothing to review'],
    ['Disputes', 'No disputes'],
    ['Movements', 'No money has moved'],
    ['Payouts', 'No payouts'],
    ['Totals', 'No payments on these days'],
    ['Dead letters', 'No dead letters'],
    ['Webhooks in', 'Nothing received'],
    ['Webhooks out', 'No endpoints'],
    ['Audit', 'No changes yet'],
  ]) {
    await open(section);
    await see(text);
    expect(await day.page.title()).toBe(`${section} · Paybelt`);
  }
  await see('Keeping up.');

  servers.mysql.freeze();
  try {
    for (let n = 0; n < 3; n++) await api('POST', '/payments', { body: aPayment() });
    await see('MySQL is down.', statusBar());
    await open('Payments');
    const samples: string[] = [];
    await until(async () => {
      samples.push(await statusBar().innerText());
      return day.page.getByRole('alert').count();
    });
    expect(samples.filter((text) => !text.includes('MySQL is down.'))).toEqual([]);
    expect(await day.page.getByRole('alert').innerText()).not.toContain('Idempotency-Key');
    // The last point is of this moment, so those before it have been stored.
    for (const period of ['hour', 'day']) {
      await until(async () => {
        const { data } = (await api('GET', `/admin/status/history?queue=payments&period=${period}`)).body;
        return data.at(-2)?.backlog === 3 && data.at(-2).oldest_age_ms > 1000;
      });
    }
  } finally {
    servers.mysql.thaw();
  }
  await see('Keeping up.');
  await visit('/?period=day');
  await see(/^0$/, region('Backlog'));
  expect(await day.page.locator('[name=period]').inputValue()).toBe('day');

  await day.processor.close();
  await see('No processor is running.', statusBar());
  await servers.redis.kill();
  await see('Redis is down.', statusBar());
  await day.gateway.kill();
  await see('The gateway does not answer.', statusBar());
  await see('What you see may be out of date.');
});
