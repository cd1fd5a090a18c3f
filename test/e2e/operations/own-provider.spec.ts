import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type CallHandler, type ExecutionContext, Inject, Injectable } from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_INTERCEPTOR } from '@nestjs/core';
import { throwError } from 'rxjs';
import { PaymentAdapter, type PaymentProvider } from '#payments';
import type { QueueContext } from '#queue';
import {
  bootGateway,
  bootProcessor,
  migrateDatabase,
  request,
  type TestGateway,
} from '../../support/apps.js';
import { runPaybelt, startGateway, startProcessor } from '../../support/paybelt-process.js';
import { acceptPayment, aCharge, timelineOf, untilStatus } from '../../support/payments.js';
import { makeTempFolder, removeFolder } from '../../support/temp-folder.js';
import { useServers } from '../../support/use-servers.js';
import { BANK_ADAPTER, BANK_SETTINGS, startBank } from '../providers/manual-bank.js';

const servers = useServers();
const cwd = makeTempFolder('provider');
afterAll(() => removeFolder(cwd));

it("charges through the manual's bank, set up as the manual says, in any time zone", async () => {
  const bank = await startBank();
  writeFileSync(join(cwd, 'bank.mjs'), BANK_ADAPTER);
  writeFileSync(join(cwd, '.env'), BANK_SETTINGS.replace('https://api.bank.example', bank.url));
  const env = {
    ...servers.env,
    STATUS_CHECK_DELAY_MS: '50',
    TZ: 'Asia/Kolkata',
  };
  await migrateDatabase(env);
  const apps = await Promise.all([startGateway(env, { cwd }), startProcessor(env, { cwd })]);
  const gateway = { request: request.bind(null, apps[0].url) } as TestGateway;

  async function outcome(account: string, status: string) {
    const id = await acceptPayment(gateway, aCharge(account, { provider: 'bank', payment_ref_no: account }));
    const { status_reason, provider_id, payment_date } = await untilStatus(gateway, id, status);
    expect(provider_id).toMatch(/^D\d$/);
    expect(Math.abs(Date.now() - Date.parse(payment_date))).toBeLessThan(600_000);
    const calls = (await timelineOf(gateway, id)).filter(({ call }) => call);
    return [status_reason, ...calls.map(({ call, outcome }) => `${call} ${outcome}`)];
  }

  try {
    expect(
      await Promise.all([
        outcome('full', 'succeeded'),
        outcome('empty', 'failed'),
        outcome('lost-answer', 'succeeded'),
        outcome('lost-request', 'succeeded'),
      ]),
    ).toEqual([
      [null, 'charge succeeded'],
      ['AM04', 'charge failed'],
      [null, 'charge unknown', 'check succeeded'],
      [null, 'charge unknown', 'check never_received', 'charge succeeded'],
    ]);
    expect(bank.posts).toHaveLength(5);
    expect(bank.posts).toContainEqual(
      expect.objectContaining({ cents: '7840', currency: 'USD', text: 'full' }),
    );
  } finally {
    bank.close();
    await Promise.all(apps.map((app) => app.kill()));
  }
});

it("finds an injectable provider, whose listener passes through Nest's guards, interceptors and filters", async () => {
  @PaymentAdapter()
  @Injectable()
  class Injected implements PaymentProvider {
    name = 'injected';
    keyLifetimeMs = 3_600_000;
    constructor(@Inject('PREFIX') private readonly prefix: string) {}
    charge = async () => ({ status: 'succeeded', providerId: `${this.prefix}-1` }) as const;
    check = async () => ({ status: 'never_received' }) as const;
  }

  const seen: string[] = [];
  const note = (stage: string, host: ExecutionContext) => {
    const isCharge = host.switchToRpc().getContext<QueueContext>().queue === 'charges.injected';
    return isCharge ? seen.push(stage) : 0;
  };
  const providers = [Injected, { provide: 'PREFIX', useValue: 'T' }];
  const guard = { canActivate: (host: ExecutionContext) => note('guard', host) !== 1 };
  const interceptor = {
    intercept: (host: ExecutionContext, next: CallHandler) => (note('interceptor', host), next.handle()),
  };
  const filter = {
    catch: (error: Error, host: ExecutionContext) => (note('filter', host), throwError(() => error)),
  };
  await migrateDatabase(servers.env);
  const gateway = await bootGateway(servers.env, { providers });
  const processor = await bootProcessor(servers.env, {
    providers: [
      ...providers,
      { provide: APP_GUARD, useValue: guard },
      { provide: APP_INTERCEPTOR, useValue: interceptor },
      { provide: APP_FILTER, useValue: filter },
    ],
  });
  try {
    const id = await acceptPayment(gateway, aCharge('account', { provider: 'injected' }));
    expect((await untilStatus(gateway, id, 'succeeded')).provider_id).toBe('T-1');
    expect(seen).toEqual(['guard', 'filter', 'guard', 'interceptor']);
  } finally {
    await Promise.all([gateway.close(), processor.close()]);
  }
});

it.each([
  [
    'export default () => { throw new Error("BANK_URL must be set"); }',
    /cannot be loaded: BANK_URL must be set/,
  ],
  ['export default { name: "bank", charge() {}, check() {} }', /needs keyLifetimeMs/],
])('does not start with the provider %s', async (source, problem) => {
  writeFileSync(join(cwd, 'wrong.mjs'), source);
  const { code, stderr } = await runPaybelt(
    ['processor'],
    { ...servers.env, PROVIDER_MODULES: 'wrong.mjs' },
    { cwd },
  );
  expect(code).not.toBe(0);
  expect(stderr).toMatch(new RegExp(`PROVIDER_MODULES: wrong.mjs ${problem.source}`));
});
