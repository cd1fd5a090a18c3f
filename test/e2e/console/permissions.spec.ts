import { randomUUID } from 'node:crypto';
import { Controller, Post } from '@nestjs/common';
import { Access, Needs } from '#platform';
import { bootGateway, request, useApps } from '../../support/apps.js';
import { ADMIN_KEY, API_KEY } from '../../support/keys.js';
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
const apps = useApps(servers, { env, gateway: { controllers: [LoyaltyController] } });
const post = (client: string, path: string, body?: object, key = randomUUID()) =>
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
