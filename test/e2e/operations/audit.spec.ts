import { RedisQueueClient, settle } from '#platform';
import { AUDIT_QUEUE } from '#topology';
import { useApps } from '../../support/apps.js';
import { API_KEY } from '../../support/keys.js';
import { aPayment } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

const servers = useServers();
const apps = useApps(servers);

const post = (path: string, body: object, headers: Record<string, string>) =>
  apps.gateway.request('POST', path, { key: API_KEY, body, headers });
const entriesOf = async (id: string) =>
  (await apps.gateway.request('GET', '/admin/audit?limit=1000')).body.data.filter(({ path }: any) =>
    path.includes(id),
  );

it("stores an app's audit entry with its refund, and adds the gateway's answer if that was not 202", async () => {
  const { id } = (await post('/payments', aPayment(), { 'idempotency-key': 'one', prefer: 'wait=20' })).body;
  const { inspector } = apps.gateway.get(RedisQueueClient);
  const refund = (key: string) =>
    post(`/payments/${id}/refunds`, { amount: '1' }, { 'idempotency-key': key, prefer: 'wait=20' });

  // Nothing that the gateway sends after the request reaches MySQL, as if it had died.
  await inspector.pause(AUDIT_QUEUE);
  const { status, body } = await refund('first');
  expect(status).toBe(200);
  const details = { refund: body.id, amount: '1.0000', replayed: false };
  expect(await entriesOf(id)).toMatchObject([{ status: 202, details }]);

  await inspector.resume(AUDIT_QUEUE);
  await until(async () => (await entriesOf(id))[0].status === 200);
  await refund('first');
  await settle();
  expect(await entriesOf(id)).toHaveLength(2);
  expect(await entriesOf(id)).toContainEqual(
    expect.objectContaining({ details: { ...details, replayed: true } }),
  );
});
