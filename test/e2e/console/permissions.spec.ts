import { randomUUID } from 'node:crypto';
import { Controller, Post } from '@nestjs/common';
import { Access, Needs, settle } from '#platform';
import { type Simulator, startSimulator } from '../../../apps/cli/src/simulator/simulator.js';
import { bootGateway, request, useApps } from '../../support/apps.js';
import { ADMIN_KEY, API_KEY } from '../../support/keys.js';
import { aCharge, aPayment } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

@Controller('loyalty')
class LoyaltyController {
  @Post('points')
  @Access('app')
  addPoints() {}

  @Post('forget')
  @Needs('redact')
  forget() {}
}

const keyOf = (name: string) => `${name}-key-0123456789abcdefghij`;
const CLIENTS: Record<string, [role: string, may?: string]> = {
  shop: ['app'],
  till: ['app', 'record'],
  shipping: ['app', ' Capture, ALL_PAYMENTS,'],
  crm: ['app', 'read_webhooks'],
  privacy: ['app', 'redact'],
  clerk: ['viewer'],
  support: ['viewer', 'refund cancel'],
  owner: ['admin'],
};
const env = Object.fromEntries(
  Object.entries(CLIENTS).flatMap(([name, [role, may]]) => [
    [`PAYBELT_CLIENT_${name.toUpperCase()}`, `${role}:${keyOf(name)}`],
    [`PAYBELT_MAY_${name.toUpperCase()}`, may],
  ]),
);

const servers = useServers();
let simulator: Simulator;
beforeAll(async () => void (simulator = await startSimulator()));
const apps = useApps(servers, {
  env: () => ({ ...env, ...simulator.env }),
  gateway: { controllers: [LoyaltyController] },
});
afterAll(() => simulator.close());

const post = (client: string, path: string, body?: object, key: string = randomUUID()) =>
  request(apps.gateway.url, 'POST', path, { key: keyOf(client), body, headers: { 'idempotency-key': key } });

describe('PAYBELT_MAY_<CLIENT>', () => {
  const APP = 'record charge capture cancel refund';

  it.each([
    [keyOf('shop'), APP],
    [keyOf('till'), 'record'],
    [keyOf('shipping'), 'capture all_payments'],
    [keyOf('crm'), `${APP} read_webhooks`],
    [keyOf('clerk'), 'all_payments read_webhooks'],
    [keyOf('support'), 'cancel refund all_payments read_webhooks'],
    [API_KEY, `${APP} all_payments`],
    [ADMIN_KEY, `${APP} redact all_payments read_webhooks`],
  ])('lets %s do: %s', async (key, may) => {
    expect((await apps.gateway.request('GET', '/client', { key })).body.may).toEqual(may.split(' '));
  });

  it.each([
    [{ PAYBELT_MAY_TILL: 'record,refunds' }, /^PAYBELT_MAY_TILL: word 2 must be one of record, charge/],
    [{ PAYBELT_MAY_TILL: ',' }, /^PAYBELT_MAY_TILL: word 1/],
    [{ PAYBELT_MAY_TILLS: 'record' }, /^PAYBELT_MAY_TILLS: needs a PAYBELT_CLIENT_TILLS/],
    [{ PAYBELT_MAY_OWNER: 'refund' }, /role app or viewer/],
    [{ PAYBELT_MAY_DEFAULT: 'refund' }, /role app or viewer/],
  ])('stops the start when it is %j', async (wrong, error) => {
    await expect(bootGateway({ ...apps.env, ...wrong })).rejects.toThrow(error);
  });

  it("closes an application's own changes to a client whose changes are listed", async () => {
    const statuses = [];
    for (const client of ['shop', 'crm', 'till', 'support']) {
      statuses.push((await post(client, '/loyalty/points')).status);
    }
    expect(statuses).toEqual([201, 201, 403, 403]);
  });

  it('opens a route to the permission that it names, even where no admin key exists', async () => {
    expect((await post('owner', '/loyalty/forget')).status).toBe(201);
    expect((await post('shop', '/loyalty/forget')).body).toMatchObject({
      status: 403,
      detail: expect.stringMatching(/^This needs the permission redact, and the client "shop" has record, /),
    });
    const { PAYBELT_CLIENT_PRIVACY, PAYBELT_MAY_PRIVACY } = env;
    const gateway = await bootGateway(
      { ...servers.env, ADMIN_KEYS: '', PAYBELT_CLIENT_PRIVACY, PAYBELT_MAY_PRIVACY },
      { controllers: [LoyaltyController] },
    );
    const answer = await request(gateway.url, 'POST', '/loyalty/forget', { key: keyOf('privacy') });
    await gateway.close();
    expect(answer.status).toBe(201);
  });
});

/** Resolves to the id, once the payment has gone as far as it can. */
async function paid(client: string, payment: object): Promise<string> {
  const { body } = await post(client, '/payments', payment);
  await settle();
  return body.id;
}

const held = () => paid('shop', aCharge('pm_card_visa', { capture: 'manual' }));

describe('a client with permissions', () => {
  it('records, and charges no card, not even within a batch', async () => {
    const charge = aCharge('pm_card_visa');
    expect((await post('till', '/payments', aPayment())).status).toBe(202);
    expect((await post('till', '/payments', charge)).body.detail).toContain('the permission charge');
    expect((await post('till', '/payments/batch', { payments: [aPayment(), charge] })).status).toBe(403);
    expect((await post('support', '/payments', aPayment())).status).toBe(403);
  });

  it("captures another client's payment only with all_payments, and does nothing else to it", async () => {
    const id = await held();
    expect((await post('crm', `/payments/${id}/capture`)).status).toBe(404);
    for (const change of ['cancel', 'refunds', 'refresh']) {
      expect([change, (await post('shipping', `/payments/${id}/${change}`)).status]).toEqual([change, 403]);
    }
    expect((await post('shipping', `/payments/${id}/capture`)).status).toBe(202);
    await settle();
    expect(simulator.statusOf(id)).toBe('succeeded');
  });

  it('refunds without the rights of an admin', async () => {
    const id = await paid('shop', aPayment());
    expect((await post('clerk', `/payments/${id}/refunds`)).status).toBe(403);
    expect((await post('support', `/payments/${id}/refunds`)).status).toBe(202);
    expect((await post('support', `/admin/payments/${id}/redact`)).status).toBe(403);
    expect((await post('support', '/admin/queues/payments/pause')).status).toBe(403);
  });

  it("redacts no other client's payment", async () => {
    expect((await post('privacy', `/admin/payments/${await paid('shop', aPayment())}/redact`)).status).toBe(
      404,
    );
  });

  it('reads received webhooks only with read_webhooks', async () => {
    const statusFor = async (client: string) =>
      (await apps.gateway.request('GET', '/webhook-events', { key: keyOf(client) })).status;
    expect(await Promise.all(['shop', 'crm', 'clerk'].map(statusFor))).toEqual([403, 200, 200]);
  });
});

describe('a change of money', () => {
  const read = async (id: string) =>
    (await apps.gateway.request('GET', '/admin/audit?limit=1000')).body.data.filter(({ path }: any) =>
      path.includes(id),
    );

  /** An outcome is sent to the record after its answer, so settle() alone could end before it is queued. */
  async function entriesOf(id: string) {
    await until(async () => (await read(id)).some(({ status }: any) => status));
    await settle();
    return read(id);
  }

  it.each([
    ['owner', 'capture', { amount: '50' }],
    ['shipping', 'capture', { amount: '50' }],
    ['support', 'cancel', { reason: 'Hidalgo phoned' }],
    ['shop', 'refunds', { amount: '50', reason: 'Hidalgo phoned' }],
  ])('by %s (%s) names its client in the audit record and on the timeline', async (client, change, body) => {
    const id = change === 'refunds' ? await paid('shop', aPayment()) : await held();
    await post(client, `/payments/${id}/${change}`, body);
    const entries = await entriesOf(id);
    expect(entries).toMatchObject([{ client, status: 202, body: null }]);
    expect(entries[0].details.amount).toEqual('amount' in body ? expect.stringMatching(/^50/) : undefined);
    expect(JSON.stringify(entries)).not.toContain('Hidalgo');
    const timeline = (await apps.gateway.request('GET', `/payments/${id}/events`)).body.data;
    expect(timeline).toContainEqual(expect.objectContaining({ type: 'operation', client }));
  });

  it('that is refused is recorded for a member of staff, and not for an app', async () => {
    const id = await paid('shop', aPayment());
    for (const client of ['shop', 'owner']) await post(client, `/payments/${id}/refunds`, { amount: 'much' });
    expect(await entriesOf(id)).toMatchObject([{ client: 'owner', status: 400 }]);
  });
});
