import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http2';
import type { AddressInfo } from 'node:net';
import { freePort } from '../../../apps/cli/src/servers/free-port.js';
import { migrateDatabase, request } from '../../support/apps.js';
import { startGateway, startProcessor } from '../../support/paybelt-process.js';
import { aPayment } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';
import { type Receiver, startReceiver } from '../../support/webhook-receiver.js';

// Real processes, since a process has one SDK.
const servers = useServers();
const CLIENT_SPAN = '00f067aa0ba902b7';
let collector: Receiver;
let gateway: Awaited<ReturnType<typeof startGateway>>;
let processor: Awaited<ReturnType<typeof startProcessor>>;

beforeAll(async () => {
  collector = await startReceiver();
  await migrateDatabase(servers.env);
  const env = { ...servers.env, OTEL_EXPORTER_OTLP_ENDPOINT: collector.url, OTEL_BSP_SCHEDULE_DELAY: '20' };
  [gateway, processor] = await Promise.all([startGateway(env), startProcessor(env)]);
});

afterAll(async () => {
  await Promise.all([gateway.kill(), processor.kill()]);
  collector.close();
});

function spans(): Record<string, any>[] {
  return collector.calls
    .flatMap(({ body }) => JSON.parse(body).resourceSpans)
    .flatMap(({ resource, scopeSpans }) => {
      const service = resource.attributes.find(({ key }: any) => key === 'service.name').value.stringValue;
      return scopeSpans.flatMap(({ spans }: any) => spans.map((span: object) => ({ ...span, service })));
    });
}

async function postTraced() {
  const traceId = randomBytes(16).toString('hex');
  const headers = { traceparent: `00-${traceId}-${CLIENT_SPAN}-01`, baggage: 'customer=Hidalgo' };
  const body = aPayment({ last_name: 'Hidalgo' });
  expect((await request(gateway.url, 'POST', '/payments', { body, headers })).status).toBe(202);
  return traceId;
}

async function listenerSpanOf(traceId: string) {
  const childOf = (parent: string) =>
    until(() => spans().find((span) => span.traceId === traceId && span.parentSpanId === parent));
  const requestSpan = await childOf(CLIENT_SPAN);
  expect(requestSpan).toMatchObject({ service: 'paybelt-gateway', name: 'POST /payments' });
  const sendSpan = await childOf(requestSpan.spanId);
  expect(sendSpan).toMatchObject({ service: 'paybelt-gateway', name: 'send payments' });
  const listenerSpan = await childOf(sendSpan.spanId);
  expect(listenerSpan).toMatchObject({ service: 'paybelt-processor', name: 'process payments' });
  return listenerSpan;
}

it("continues the client's trace through the request to the listener", async () => {
  expect((await listenerSpanOf(await postTraced())).links).toEqual([]);
});

it('continues each trace of a batch, linked to one span for the batch', async () => {
  await request(gateway.url, 'POST', '/admin/queues/payments/pause');
  const traceIds = await Promise.all([postTraced(), postTraced(), postTraced()]);
  expect(await servers.redis.command('LRANGE', 'payments', 0, -1)).not.toContain('baggage');
  await request(gateway.url, 'POST', '/admin/queues/payments/resume');
  const links = (await Promise.all(traceIds.map(listenerSpanOf))).map(({ links }) => links[0].spanId);
  const batch = await until(() => spans().find(({ spanId }) => spanId === links[0]));
  expect(links).toEqual(Array(3).fill(batch.spanId));
  expect(batch.links.map(({ traceId }: any) => traceId).sort()).toEqual(traceIds.sort());
});

it("sends no health check and no payer's name", async () => {
  await request(gateway.url, 'GET', '/health/live');
  await listenerSpanOf(await postTraced());
  expect(JSON.stringify(spans())).not.toMatch(/health|Hidalgo/);
});

it('stops in good order although the collector is gone', async () => {
  const env = {
    DATABASE_URL: `${servers.database.url}_gone`,
    REDIS_URL: `${servers.redis.url}?prefix=gone`,
    OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${await freePort()}`,
  };
  await migrateDatabase(env);
  const apps = await Promise.all([startGateway(env), startProcessor(env)]);
  const options = { body: aPayment(), headers: { prefer: 'wait=20' } };
  expect((await request(apps[0].url, 'POST', '/payments', options)).status).toBe(200);
  expect(await Promise.all(apps.map((app) => app.stop()))).toMatchObject([{ code: 0 }, { code: 0 }]);
});

describe("OpenTelemetry's own variables", () => {
  /** Runs a gateway for one request. Its last spans are sent as it stops. */
  async function outputWith(settings: Record<string, string>) {
    const traced = await startGateway({ ...servers.env, ...settings });
    await request(traced.url, 'GET', '/client').finally(() => traced.stop());
    return traced.stdout;
  }

  it('choose protobuf', async () => {
    const { url, calls, close } = await startReceiver();
    await outputWith({
      OTEL_EXPORTER_OTLP_ENDPOINT: url,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/protobuf',
    }).finally(close);
    expect(calls).toMatchObject([
      {
        path: '/v1/traces',
        headers: { 'content-type': 'application/x-protobuf' },
        body: expect.stringContaining('GET /client'),
      },
    ]);
  });

  it('choose gRPC', async () => {
    const received: string[] = [];
    const server = createServer((call, answer) => {
      call.on('data', (bytes) => received.push(`${call.url} ${bytes}`));
      call.on('end', () => {
        answer.setHeader('content-type', 'application/grpc');
        answer.addTrailers({ 'grpc-status': '0' });
        answer.end(Buffer.alloc(5));
      });
    });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const OTEL_EXPORTER_OTLP_ENDPOINT = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
    await outputWith({ OTEL_EXPORTER_OTLP_ENDPOINT, OTEL_EXPORTER_OTLP_PROTOCOL: 'grpc' }).finally(() =>
      server.close(),
    );
    expect(received.join()).toMatch(/TraceService\/Export .*GET \/client/s);
  });

  it.each(['none', 'console'])(
    'choose the exporter %s, although an endpoint is set',
    async (OTEL_TRACES_EXPORTER) => {
      const { url, calls, close } = await startReceiver();
      const output = await outputWith({ OTEL_EXPORTER_OTLP_ENDPOINT: url, OTEL_TRACES_EXPORTER }).finally(
        close,
      );
      expect([calls, output.includes('GET /client')]).toEqual([[], OTEL_TRACES_EXPORTER === 'console']);
    },
  );
});
