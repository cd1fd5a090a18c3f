// The admin API's look-ups and the console's pages, with 1,000,000 dead letters in one queue.
import { Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { RedisQueueClient, RedisQueueServer } from '#queue';
import { launchChromium, signedInTab } from '../support/browser.js';
import { deadLetter, REFUSING_QUEUE, RefusingListener } from '../support/dead-letters.js';
import { ADMIN_KEY } from '../support/keys.js';
import { aPayment } from '../support/payments.js';
import type { Bench } from './harness.js';
import { startPaybeltStack } from './payment-stacks.js';

const LETTERS = 1_000_000;
const ERRORS = ['No such account', 'The bank is closed', 'Wrong currency', 'Too late', 'Too much'];
const TRIES = 20;

// Runs in the page: the time from a click until the frame after the last "Loading" has gone. It first pauses as a
// reader would, or the click would pay for painting the page before.
const TIME_A_CLICK = `async (selector) => {
  const frame = () => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
  await new Promise((resolve) => setTimeout(resolve, 300));
  const start = performance.now();
  document.querySelector(selector).click();
  do await frame(); while (document.querySelector('.skeleton'));
  if (document.querySelector('[role=alert]')) throw new Error(selector + ' shows an error');
  return performance.now() - start;
}`;

@Module({ controllers: [RefusingListener] })
class RefusingModule {}

export default async function (bench: Bench) {
  const redis = await bench.redis({ maxMemory: '4gb' });
  await fillDeadLetters(redis.url);
  const { url } = await startPaybeltStack(bench, { redis, mysql: await bench.mysql() });
  const report = (name: string, value: number) =>
    bench.report({
      name: `1,000,000 dead letters: ${name}`,
      unit: 'ms',
      value,
      target: 'under 100',
      met: value < 100,
    });

  const queue = `${url}/admin/queues/${REFUSING_QUEUE}`;
  const causes: { cause: string; count: number }[] = (await call(`${queue}/causes`)).data;
  const made = causes.reduce((sum, { count }) => sum + count, 0);
  if (made !== LETTERS) throw new Error(`There are ${made} dead letters.`);
  let { data: letters, next_cursor: cursor } = await call(`${queue}/dead-letters`);
  await call(`${queue}/resume`, {});
  const lookUps = {
    queues: () => call(`${url}/admin/queues`),
    causes: () => call(`${queue}/causes`),
    'next page': async () =>
      ({ data: letters, next_cursor: cursor } = await call(`${queue}/dead-letters?cursor=${cursor}`)),
    '1,000 of one cause': () => call(`${queue}/dead-letters?cause=${causes[0].cause}&limit=1000`),
    'replay of one': () => call(`${queue}/dead-letters/replay`, { ids: [letters.pop().id] }),
  };
  for (const [name, lookUp] of Object.entries(lookUps)) {
    let slowest = 0;
    for (let tries = 0; tries < TRIES; tries++) slowest = Math.max(slowest, await timed(lookUp));
    report(`${name}, slowest of ${TRIES}`, slowest);
  }

  await call(`${url}/payments/batch`, { payments: Array.from({ length: 1000 }, () => aPayment()) });
  const { 'first load': value, ...pages } = await timePages(bench, url);
  bench.report({ name: 'The console, first load with nothing cached', unit: 'ms', value });
  for (const [name, took] of Object.entries(pages)) report(`console, ${name}`, took);

  const took = await timed(() => call(`${queue}/dead-letters/replay`, { cause: causes[0].cause }));
  bench.report({ name: 'Replay of one cause', unit: 'letters/s', value: causes[0].count / (took / 1000) });
}

/** Each round has a new tab, so no page finds its data cached. */
async function timePages(bench: Bench, url: string) {
  const browser = await launchChromium();
  bench.defer(() => browser.close());
  const { pages } = await bench.compare({
    async pages() {
      const page = await signedInTab(browser);
      const click = (selector: string) => page.evaluate<number>(`(${TIME_A_CLICK})('${selector}')`);
      const times: Record<string, number> = {};
      times['first load'] = await timed(() =>
        page.goto(`${url}/console`).then(() => page.waitForSelector('canvas')),
      );
      const names = await page
        .locator('nav a')
        .evaluateAll((links) => links.map((link) => link.getAttribute('href')));
      for (const href of [...names.slice(1), names[0]]) {
        times[href!] = await click(`nav a[href="${href}"]`);
        if (href === '#/payments') times['one payment'] = await click('tbody a');
        if (href === '#/dead-letters') times['one cause'] = await click('summary');
      }
      await page.close();
      return times;
    },
  });
  return pages;
}

async function call(url: string, body?: object): Promise<any> {
  const headers = { authorization: `Bearer ${ADMIN_KEY}`, 'content-type': 'application/json' };
  const response = await fetch(url, { headers, method: body ? 'POST' : 'GET', body: JSON.stringify(body) });
  if (!response.ok) throw new Error(`${url}: ${await response.text()}`);
  return response.json();
}

async function timed(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

async function fillDeadLetters(url: string) {
  // A million whole stacks would take longer to make than all the rest.
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 1;
  const strategy = new RedisQueueServer({ url, timeout: 30_000 });
  const app = await NestFactory.createMicroservice(RefusingModule, { strategy, logger: false });
  await app.listen();
  const client = new RedisQueueClient({ url, timeout: 30_000 });
  const step = Object.fromEntries(ERRORS.map((error) => [error, 5000]));
  for (let made = 0; made < LETTERS; made += 5000 * ERRORS.length) await deadLetter(client, step);
  await Promise.all([app.close(), client.close()]);
  Error.stackTraceLimit = stackTraceLimit;
}
