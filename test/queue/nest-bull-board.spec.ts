import { createBullBoard } from '@bull-board/api';
import { FastifyAdapter } from '@bull-board/fastify';
import { BullBoardModule } from '@bull-board/nestjs';
import { FastifyAdapter as NestFastify, type NestFastifyApplication } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import Fastify from 'fastify';
import type { Browser } from 'playwright-core';
import { defineQueue, PermanentError, QueueModule, QueueRecord } from '#queue';
import { PaybeltAdapter } from '#queue/bull-board';
import { launchChromium } from '../support/browser.js';
import { until } from '../support/until.js';
import { freshName, gate, range, useQueues } from './support/use-queues.js';

const HOUR = 3_600_000;
const queues = useQueues();
const servers: { close(): Promise<unknown> }[] = [];
let browser: Browser;

beforeAll(async () => void (browser = await launchChromium()));
afterEach(() => Promise.all(servers.splice(0).map((server) => server.close())));
afterAll(() => browser.close());

async function serveBoard(queue: string, options = {}) {
  const [serverAdapter, server] = [new FastifyAdapter(), Fastify({ forceCloseConnections: true })];
  createBullBoard({ queues: [new PaybeltAdapter(queues.client, queue, options)], serverAdapter });
  servers.push(server.register(serverAdapter.registerPlugin()));
  const url = await server.listen({ host: '127.0.0.1', port: 0 });
  const call = (method: string, path: string, payload?: object) =>
    server.inject({ method: method as 'GET', url: `/api/queues/${queue}${path}`, payload });
  return { url, server, call };
}

async function openPage(url: string) {
  const page = await browser.newPage({ locale: 'en-US' });
  servers.push(page);
  await page.route(
    (address) => address.origin !== url,
    (route) => route.abort(),
  );
  return page;
}

it('shows each state in a browser, and retries and promotes from there', async () => {
  const [queue, finished, done] = [freshName(), gate(), [] as string[]];
  let isMended = false;
  await queues.listen(queue, async ({ kind }: { kind: string }, context) => {
    if (kind === 'broken' && !isMended) throw new PermanentError('The <b>printer</b> is on fire');
    if (kind === 'slow') await context.progress(42).then(() => finished.opened);
    done.push(kind);
  });
  const job = (kind: string, delay?: number) => new QueueRecord({ kind }, { id: `id-${kind}`, delay });
  await queues.client.enqueueAll(queue, [
    job('broken'),
    job('slow'),
    job('later', HOUR),
    job('never', 2 * HOUR),
  ]);
  await queues.client.schedule(queue, 'nightly-report', { every: 24 * HOUR }, { kind: 'report' });
  await until(
    async () =>
      (await queues.stats(queue)).dead === 1 && (await queues.client.job(queue, 'id-slow'))?.progress,
  );

  const { url, call } = await serveBoard(queue);
  const page = await openPage(url);
  const errors: unknown[] = [];
  page.on('pageerror', (error) => errors.push(error));
  page.on('response', (response) => response.status() >= 400 && errors.push(response.url()));
  const show = async (path: string, text: string) => {
    await page.goto(`${url}/${path}`);
    await page.getByText(text).first().waitFor();
  };
  const press = async (name: string) => {
    await page.getByRole('button', { name }).first().click();
    await page.getByRole('button', { name: 'Confirm' }).click();
  };

  await show(`queue/${queue}?status=active`, '42%');
  await show(`queue/${queue}/id-never`, '"never"');
  await show(`queue/${queue}?status=delayed`, 'id-later');
  // A job's page asks for it again and again, so the job is removed only once that page has been left.
  expect((await call('PUT', '/id-never/clean')).statusCode).toBe(204);
  await press('Promote all');
  // Leaving the page at once could cancel the request that the button makes.
  await until(() => done.includes('later'));
  await show(`queue/${queue}?status=failed`, 'The <b>printer</b> is on fire');
  isMended = true;
  await press('Retry all');
  await until(() => done.length === 2);
  await show('job-schedulers', 'nightly-report');
  finished.open();
  await queues.idle(queue, true);
  expect(done.sort()).toEqual(['broken', 'later', 'slow']);
  expect(errors).toEqual([]);
});

it('pages, adds, pauses and empties through its API, and says what it cannot do', async () => {
  const queue = freshName();
  const { server, call } = await serveBoard(queue);
  const receipts = await queues.client.enqueueAll(queue, range(25));
  const listed = await server.inject(`/api/queues?activeQueue=${queue}&status=waiting&page=3&jobsPerPage=10`);
  expect(listed.json().queues).toMatchObject([
    { counts: { waiting: 25 }, jobs: [20, 21, 22, 23, 24].map((data) => ({ data })), hasWorkers: false },
  ]);
  expect((await call('GET', `/${receipts[7].id}`)).json()).toMatchObject({
    status: 'waiting',
    job: { data: 7 },
  });
  expect((await call('GET', '/unknown')).statusCode).toBe(404);
  expect((await call('PATCH', `/${receipts[7].id}/update-data`, { jobData: {} })).json().message).toContain(
    'cannot be edited',
  );
  expect((await server.inject('/api/redis/stats')).json().version).toMatch(/^\d/);

  await call('POST', '/add', { name: '', data: { a: 1 }, options: { jobId: 'added', delay: HOUR } });
  await call('PUT', '/pause');
  await call('PUT', '/empty');
  expect(await queues.stats(queue)).toMatchObject({ paused: true, waiting: 0, delayed: 1 });
  await call('PUT', '/added/promote');
  expect(await queues.client.job(queue, 'added')).toMatchObject({ state: 'waiting' });

  const readOnly = await serveBoard(queue, { readOnlyMode: true });
  expect((await readOnly.call('PUT', '/empty')).statusCode).toBe(405);
});

it('lists finished jobs with their results and times, and cleans them', async () => {
  const queue = defineQueue<number, string>(freshName(), { track: true }).name;
  await queues.listen(queue, (n: number) => `result ${n}`);
  const [first] = await queues.client.enqueueAll(queue, range(3));
  await queues.idle(queue);
  const { url, call } = await serveBoard(queue);
  expect((await call('GET', `/${first.id}`)).json()).toMatchObject({
    status: 'completed',
    job: {
      data: 0,
      returnValue: 'result 0',
      processedOn: expect.any(Number),
      finishedOn: expect.any(Number),
    },
  });
  const page = await openPage(url);
  await page.goto(`${url}/queue/${queue}?status=completed`);
  await page.getByText(first.id).first().waitFor();

  expect((await call('PUT', `/${first.id}/clean`)).statusCode).toBe(409);
  const adapter = new PaybeltAdapter(queues.client, queue);
  await adapter.clean('completed', HOUR);
  expect(await adapter.getJobCounts()).toMatchObject({ completed: 3 });
  await adapter.clean('completed', 0);
  expect(await adapter.getJobs(['completed'])).toEqual([]);
});

it('shows a parent that waits for its children', async () => {
  const queue = freshName();
  await queues.client.flow({
    queue,
    data: new QueueRecord(1, { id: 'parent' }),
    children: [{ queue, data: 2 }],
  });
  expect((await (await serveBoard(queue)).call('GET', '/parent')).json()).toMatchObject({ job: { data: 1 } });
});

it('refuses to add a message under an id that the queue knows', async () => {
  const { call } = await serveBoard(freshName());
  const add = () => call('POST', '/add', { name: '', data: {}, options: { jobId: 'once' } });
  expect((await add()).statusCode).toBe(200);
  expect(await add()).toMatchObject({ statusCode: 409, body: expect.stringContaining('not added') });
});

it('cleans only what is older than the grace', async () => {
  const queue = freshName();
  const { app } = await queues.listen(queue, () => Promise.reject(new PermanentError('No')));
  await queues.client.enqueue(queue, 'fails');
  await queues.idle(queue);
  await app.close();
  await queues.client.enqueueAll(queue, ['waits', new QueueRecord('later', { delay: HOUR })]);
  const adapter = new PaybeltAdapter(queues.client, queue);
  const countsAfter = async (graceMs: number) => {
    for (const status of ['failed', 'wait', 'delayed'] as const) await adapter.clean(status, graceMs);
    return adapter.getJobCounts();
  };
  expect(await countsAfter(HOUR)).toMatchObject({ failed: 1, waiting: 1, delayed: 1 });
  expect(await countsAfter(0)).toMatchObject({ failed: 0, waiting: 0, delayed: 0 });
});

it('is registered by name through @bull-board/nestjs', async () => {
  const queue = freshName();
  const module = await Test.createTestingModule({
    imports: [
      QueueModule.forRoot({ url: queues.topology.url }),
      BullBoardModule.forRoot({ route: '/board', adapter: FastifyAdapter }),
      BullBoardModule.forFeature({ name: queue, adapter: PaybeltAdapter, options: { readOnlyMode: true } }),
    ],
    providers: PaybeltAdapter.providers(queue),
  }).compile();
  const app = module.createNestApplication<NestFastifyApplication>(new NestFastify(), { logger: false });
  servers.push(await app.init());
  await queues.client.enqueue(queue, 1);
  expect((await app.inject('/board/api/queues')).json().queues).toMatchObject([
    { name: queue, counts: { waiting: 1 }, readOnlyMode: true },
  ]);
});
