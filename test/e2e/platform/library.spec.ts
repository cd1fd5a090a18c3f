import { inspect } from 'node:util';
import { Body, Controller, Get, Module, type ModuleMetadata, Post } from '@nestjs/common';
import { ConfigModule, ConfigService } from '@nestjs/config';
import { NestFactory } from '@nestjs/core';
import { type AsyncMicroserviceOptions, EventPattern } from '@nestjs/microservices';
import { FastifyAdapter, type NestFastifyApplication } from '@nestjs/platform-fastify';
import { TypeOrmModule } from '@nestjs/typeorm';
import { IsInt } from 'class-validator';
import {
  Access,
  type ApiClient,
  CurrentClient,
  Database,
  GatewayModule,
  migrate,
  PROCESSOR_TRANSPORT,
  ProcessorModule,
  QueueModule,
  RedisQueueServer,
} from '../../../apps/library/src/index.js';
import { bootProcessor, request, type RequestOptions } from '../../support/apps.js';
import { ADMIN_KEY, API_KEY, NAMED_CLIENTS, OWNER_KEY, SHOP_KEY, SUPPORT_KEY } from '../../support/keys.js';
import { aPayment } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

class OrderDto {
  @IsInt() count!: number;
}

@Controller('orders')
class OrdersController {
  constructor(private readonly database: Database) {}

  @Post('broken')
  @Access('app')
  broken(@Body('last_name') name: string) {
    return this.database.query('SELECT (SELECT ? UNION SELECT 1)', [name]);
  }

  @Post()
  @Access('app')
  create(@Body() order: OrderDto, @CurrentClient() { name }: ApiClient) {
    return { isDto: order instanceof OrderDto, client: name };
  }

  @Get('unmarked')
  unmarked() {
    return 'secret';
  }
}

const servers = useServers();
const options = () => ({
  settings: { ...servers.env, ...NAMED_CLIENTS, API_KEYS: API_KEY, ADMIN_KEYS: ADMIN_KEY },
  ignoreEnvironment: true,
});
const QUIET = { logger: false, abortOnError: false } as const;

function moduleOf(metadata: ModuleMetadata) {
  @Module(metadata)
  class AppModule {}
  return AppModule;
}

describe("both modules, booted in Nest's usual way under a global prefix", () => {
  const routes: { method: string; url: string }[] = [];
  let gateway: NestFastifyApplication;
  let processor: { close(): Promise<void> };
  let url: string;
  const call = (method: string, path: string, given?: RequestOptions) => request(url, method, path, given);

  beforeAll(async () => {
    await migrate(options());
    const microservice = await NestFactory.createMicroservice<AsyncMicroserviceOptions>(
      ProcessorModule.forRoot(options()),
      { ...PROCESSOR_TRANSPORT, ...QUIET },
    );
    processor = microservice;
    await microservice.listen();
    const root = GatewayModule.forRootAsync({
      imports: [await ConfigModule.forRoot({ ignoreEnvFile: true, load: [() => ({ payments: options() })] })],
      inject: [ConfigService],
      useFactory: (config: ConfigService) => config.getOrThrow('payments'),
    });
    const adapter = new FastifyAdapter();
    adapter.getInstance().addHook('onRoute', ({ method, url }) => {
      for (const each of [method].flat()) routes.push({ method: each, url });
    });
    gateway = await NestFactory.create(
      moduleOf({ imports: [root], controllers: [OrdersController] }),
      adapter,
      QUIET,
    );
    await gateway.setGlobalPrefix('api').listen(0, '127.0.0.1');
    url = await gateway.getUrl();
  });
  afterAll(async () => {
    await gateway?.close();
    await processor?.close();
  });

  it('let each kind of key through to its own routes, and to no others', async () => {
    const keys = {
      none: null,
      wrong: `${API_KEY}x`,
      api: API_KEY,
      app: SHOP_KEY,
      viewer: SUPPORT_KEY,
      admin: OWNER_KEY,
      oldAdmin: ADMIN_KEY,
    };
    // The rules are those of the manual, by path and method, so a wrong mark on a route shows here.
    const admitted = (method: string, path: string) => {
      const isRead = method === 'GET' || method === 'HEAD';
      if (path === '/orders/unmarked') return [];
      // A provider's webhook can hold a payment's client secret, which no viewer may see.
      if (path === '/admin/webhooks/deliveries/:id/body') return ['admin', 'oldAdmin'];
      if (path.startsWith('/webhook-events')) return ['viewer', 'admin', 'oldAdmin'];
      if (/^\/(health|webhooks?|docs|console|openapi\.json)($|\/)/.test(path)) return Object.keys(keys);
      return [
        ...(path.startsWith('/admin/') ? [] : ['api', 'app']),
        ...(isRead ? ['viewer'] : []),
        'admin',
        'oldAdmin',
      ];
    };
    expect(routes.length).toBeGreaterThan(80);
    const faults: string[] = [];
    for (const { method, url: pattern } of routes) {
      expect(pattern).toMatch(/^\/api\//);
      const expected = admitted(method, pattern.slice('/api'.length));
      for (const [kind, key] of Object.entries(keys)) {
        const headers = key ? { authorization: `Bearer ${key}` } : {};
        const { statusCode } = await gateway.inject({
          method: method as 'GET',
          url: pattern.replace(/:\w+|\*/g, 'x'),
          headers,
        });
        const isRefused = statusCode === 401 || statusCode === 403;
        if (isRefused === expected.includes(kind))
          faults.push(`${method} ${pattern}, ${kind}: ${statusCode}`);
      }
    }
    expect(faults).toEqual([]);
  });

  it('store a payment, and say where it is', async () => {
    const { status, headers, body } = await call('POST', '/api/payments', { body: aPayment() });
    expect([status, headers.location]).toEqual([202, `/api/payments/${body.id}`]);
    await until(async () => (await call('GET', headers.location)).body.status === 'recorded');
  });

  it("log no payer's name through the application's own logger when MySQL refuses a row", async () => {
    await servers.database.query(`ALTER TABLE payments ADD CHECK (payment_mode <> 'REFUSED')`);
    const logged: string[] = [];
    const write = (...parts: unknown[]) => void logged.push(inspect(parts, { depth: 10 }));
    gateway.useLogger({ log: write, warn: write, error: write });
    const payments = [aPayment({ last_name: 'Hidalgo', payment_mode: 'REFUSED' })];
    await call('POST', '/api/payments/batch', { body: { payments } });
    expect((await call('POST', '/api/orders/broken', { body: payments[0] })).status).toBe(500);
    await until(() => logged.some((line) => line.includes('dead letter')));
    gateway.useLogger(false);
    expect(logged.join()).toContain('A request failed');
    expect(logged.join()).not.toContain('Hidalgo');
  });

  it("validate Paybelt's routes and the application's own", async () => {
    const refusal = await call('POST', '/api/payments', { body: aPayment({ amount: '-1' }) });
    expect([refusal.status, refusal.headers['content-type']]).toEqual([400, 'application/problem+json']);
    expect((await call('POST', '/api/orders', { body: { count: 'two' } })).body.errors).toEqual([
      { pointer: '/count', detail: 'count must be an integer number' },
    ]);
    const order = await call('POST', '/api/orders', { body: { count: 2 }, key: SHOP_KEY });
    expect(order.body).toEqual({ isDto: true, client: 'shop' });
  });

  it('take only JSON, and more of it than Fastify would by default', async () => {
    const form = { body: 'count=2', headers: { 'content-type': 'application/x-www-form-urlencoded' } };
    expect((await call('POST', '/api/orders', form)).status).toBe(415);
    expect((await call('POST', '/api/orders', { body: `{"count": 2${' '.repeat(2 ** 21)}}` })).status).toBe(
      201,
    );
  });

  it('record the client of each change and export, and no name that was searched for', async () => {
    await call('POST', '/api/admin/queues/audit/resume', { key: OWNER_KEY });
    await call('GET', '/api/admin/payments/export?from=2027-01-01&name=Hidalgo', { key: SUPPORT_KEY });
    const entryOf = (matches: (entry: any) => boolean) =>
      until(async () =>
        (await call('GET', '/api/admin/audit?limit=1000', { key: SUPPORT_KEY })).body.data.find(
          (entry: any) => entry.status && matches(entry),
        ),
      );
    expect(await entryOf(({ path }) => path.endsWith('audit/resume'))).toMatchObject({
      client: 'owner',
      status: 200,
    });
    expect(await entryOf(({ path, body }) => path.endsWith('/export') && body)).toMatchObject({
      client: 'support',
      operator: expect.stringMatching(/^key_[0-9a-f]{8}$/),
      body: '{"from":"2027-01-01","name":"[hidden]"}',
    });
  });

  it.each([
    [API_KEY, 'default', 'app'],
    [ADMIN_KEY, 'default', 'admin'],
    [SUPPORT_KEY, 'support', 'viewer'],
  ])('say whose key %s is', async (key, name, role) => {
    expect((await call('GET', '/api/client', { key })).body).toMatchObject({ name, role });
  });

  it('describe the routes that can be called, relative to the document', async () => {
    const { servers, paths } = (await call('GET', '/api/openapi.json')).body;
    expect(new URL(servers[0].url, `${url}/api/openapi.json`).href).toBe(`${url}/`);
    expect(Object.keys(paths).filter((path) => path.includes('orders'))).toEqual([
      '/api/orders/broken',
      '/api/orders',
    ]);
  });
});

describe('a set-up that could not work stops the start', () => {
  const gatewayWith = (other: any) =>
    NestFactory.create(
      moduleOf({ imports: [GatewayModule.forRoot(options()), other] }),
      new FastifyAdapter(),
      QUIET,
    );

  it('with both modules in one application', async () => {
    await expect(gatewayWith(ProcessorModule.forRoot(options()))).rejects.toThrow(/application of their own/);
  });

  it('with a second QueueModule', async () => {
    await expect(gatewayWith(QueueModule.forRoot({ url: servers.redis.url }))).rejects.toThrow(
      /already provides QueueModule/,
    );
  });

  it('with a second default TypeORM connection', async () => {
    const own = TypeOrmModule.forRoot({
      type: 'mysql',
      url: servers.database.url,
      manualInitialization: true,
    });
    await expect(gatewayWith(own)).rejects.toThrow(/give your TypeOrmModule.forRoot\(\) a name/);
  });

  it("with another application's listener on a queue of Paybelt's", async () => {
    await migrate(options());
    await (await bootProcessor(servers.env)).close();
    @Controller()
    class Stray {
      @EventPattern('payments') take() {}
    }
    const strategy = new RedisQueueServer({ url: servers.redis.url });
    const app = await NestFactory.createMicroservice(moduleOf({ controllers: [Stray] }), {
      strategy,
      ...QUIET,
    });
    await expect(app.listen().finally(() => app.close())).rejects.toThrow(/"payments".*paybelt/);
  });

  it('with a processor that has no transport', async () => {
    const app = await NestFactory.create(ProcessorModule.forRoot(options()), new FastifyAdapter(), QUIET);
    await expect(app.init().finally(() => app.close())).rejects.toThrow(/pass PROCESSOR_TRANSPORT/);
  });
});
