import { once } from 'node:events';
import { request as httpRequest } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { Controller, Get } from '@nestjs/common';
import { Access, type Environment } from '#platform';
import { bootGateway, type RequestOptions, type TestGateway, useApps } from '../../support/apps.js';
import { API_KEY, SHOP_KEY, SUPPORT_KEY } from '../../support/keys.js';
import { JOHN } from '../../support/payments.js';
import { until } from '../../support/until.js';
import { useServers } from '../../support/use-servers.js';

@Access('app')
@Controller('broken')
class BrokenController {
  @Get()
  fail() {
    throw new Error('The row of Hidalgo is wrong');
  }
}

const servers = useServers();
const apps = useApps(servers, { processor: false, gateway: { controllers: [BrokenController] } });
const call = (method: string, path: string, options?: RequestOptions) =>
  apps.gateway.request(method, path, options);

const others: TestGateway[] = [];
afterAll(() => Promise.all(others.map((gateway) => gateway.close())));

async function anotherGateway(env: Environment, keyless = false) {
  const gateway = await bootGateway({ ...servers.env, ...env }, { keyless });
  others.push(gateway);
  return gateway;
}

describe('keys', () => {
  it.each([
    [`bearer  ${API_KEY}`, 200],
    [API_KEY, 401],
    [`Basic ${API_KEY}`, 401],
    [`Bearer ${API_KEY.slice(0, -1)}`, 401],
    [`Bearer ${API_KEY.toUpperCase()}`, 401],
    ['Bearer ', 401],
  ])('sent as %j get %i', async (authorization, status) => {
    const answer = await call('GET', '/payments', { headers: { authorization } });
    expect(answer.status).toBe(status);
    expect(answer.headers['www-authenticate']).toBe(status === 401 ? 'Bearer' : undefined);
  });

  it.each(['/admin/queues/', '/%61dmin/queues', '/admin/queues?a=1'])(
    'are needed for %s too',
    async (path) => {
      expect((await call('GET', path, { key: API_KEY })).status).toBe(403);
      expect((await call('HEAD', path, { key: null })).status).toBe(401);
    },
  );

  it('are checked before the body is read', async () => {
    expect((await call('POST', '/payments', { key: null, body: '{' })).status).toBe(401);
  });

  it('may be several, and without an admin key there is no admin route', async () => {
    const second = `${API_KEY}-2`;
    const gateway = await anotherGateway({ API_KEYS: ` ${API_KEY} , ${second},`, ADMIN_KEYS: '' });
    for (const key of [API_KEY, second]) {
      expect((await gateway.request('GET', '/payments', { key })).status).toBe(200);
    }
    for (const path of ['/admin/queues', '/admin/endpoints', '/console']) {
      expect((await gateway.request('GET', path, { key: API_KEY })).status).toBe(404);
    }
    expect((await gateway.request('GET', '/openapi.json')).text).not.toContain('"/admin');
  });

  it('may all belong to named clients, each with an older key too', async () => {
    const gateway = await anotherGateway({
      API_KEYS: '',
      ADMIN_KEYS: '',
      PAYBELT_CLIENT_WEB_SHOP: ` App: ${SHOP_KEY}, ${SHOP_KEY}-older`,
      PAYBELT_CLIENT_SUPPORT: `viewer:${SUPPORT_KEY}`,
    });
    for (const key of [SHOP_KEY, `${SHOP_KEY}-older`]) {
      expect((await gateway.request('GET', '/client', { key })).body).toMatchObject({
        name: 'web_shop',
        role: 'app',
      });
    }
    expect((await gateway.request('GET', '/admin/queues', { key: SUPPORT_KEY })).status).toBe(200);
    expect((await gateway.request('POST', '/payments', { key: SUPPORT_KEY, body: JOHN })).body).toMatchObject(
      {
        status: 403,
        detail:
          'This needs the permission record or charge, and the client "support" has all_payments, read_webhooks',
      },
    );
    expect((await gateway.request('GET', '/admin/queues', { key: SHOP_KEY })).body.detail).toBe(
      'This route needs an admin or viewer key, and this key has the role app',
    );
  });
});

describe('a gateway without keys', () => {
  let gateway: TestGateway;
  beforeAll(async () => void (gateway = await anotherGateway({ WEBHOOK_SOURCE_DEFAULT: 'none' }, true)));

  // fetch would not send a Host of our choice.
  async function statusOf(method: string, path: string, headers: Record<string, string>) {
    const options = { method, headers: { 'content-type': 'application/json', ...headers }, agent: false };
    const sent = httpRequest(gateway.url + path, options).end(method === 'POST' ? JSON.stringify(JOHN) : '');
    const [response] = await once(sent, 'response');
    return response.resume().statusCode;
  }

  it.each([
    {},
    { host: 'LOCALHOST:8080' },
    { host: '[::1]:8080' },
    { host: 'localhost:8080', origin: 'http://localhost:8080', 'sec-fetch-site': 'same-origin' },
  ])('serves curl and its own pages: %j', async (headers) => {
    expect(await statusOf('POST', '/payments', headers)).toBe(202);
    expect(await statusOf('GET', '/admin/queues', headers)).toBe(200);
  });

  it.each([
    { host: 'shop.example' },
    { host: 'localhost.shop.example' },
    { host: '127.0.0.1.shop.example' },
    { host: 'shop.example:8080', origin: 'http://shop.example:8080' },
    { origin: 'https://shop.example' },
    { origin: 'null' },
    { host: 'localhost:8080', origin: 'http://localhost:3000' },
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
  ])('refuses another web page: %j', async (headers) => {
    expect(await statusOf('POST', '/payments', headers)).toBe(403);
    expect(await statusOf('POST', '/webhook', headers)).toBe(403);
    expect(await statusOf('GET', '/payments', headers)).toBe(403);
    expect(await statusOf('POST', '/admin/queues/payments/pause', headers)).toBe(403);
  });

  it.each(['text/plain', 'application/x-www-form-urlencoded', 'multipart/form-data; boundary=a'])(
    'refuses %s, which any form can send',
    async (type) => {
      expect(await statusOf('POST', '/payments', { 'content-type': type })).toBe(415);
      expect(await statusOf('POST', '/admin/queues/payments/pause', { 'content-type': type })).toBe(415);
    },
  );

  it('takes an unsigned webhook from curl', async () => {
    expect(await statusOf('POST', '/webhook', {})).toBe(200);
  });

  it('can be linked to from elsewhere', async () => {
    expect(await statusOf('GET', '/docs', { 'sec-fetch-site': 'cross-site' })).toBe(200);
  });
});

describe('RATE_LIMIT', () => {
  const RATE = 10;
  const OTHER_KEY = `${API_KEY}-2`;
  const OWN_KEY = `${API_KEY}-3`;
  let replicas: TestGateway[];
  beforeAll(async () => {
    const env = { RATE_LIMIT: String(RATE), API_KEYS: `${API_KEY},${OTHER_KEY},${OWN_KEY}` };
    replicas = [await anotherGateway(env), await anotherGateway(env)];
    // A first request builds the OpenAPI document, which in a burst would block the others past their time limit.
    for (const gateway of [apps.gateway, ...replicas]) await gateway.request('GET', '/payments');
  });
  const burst = (gateways: TestGateway[], method: string, path: string, options?: RequestOptions) =>
    Promise.all(
      Array.from({ length: 6 * RATE }, (_, n) =>
        gateways[n % gateways.length].request(method, path, options),
      ),
    );

  // A request passes uncounted if Redis takes 200 ms, as it may on a busy machine. So each pass is set against
  // the time that its own answer took, and only one that was too quick for that has to fit in the limit.
  async function timed(gateway: TestGateway, key: string) {
    const started = performance.now();
    const answer = await gateway.request('GET', '/client', { key });
    return { ...answer, wasCounted: performance.now() - started < 190 };
  }

  it('is shared by the replicas, separate for each key, and lifts by itself', async () => {
    const started = performance.now();
    let [passed, counted, refusals] = [0, 0, 0];
    for (let n = 0; refusals < 3 * RATE; n++) {
      const answer = await timed(replicas[n % 2], OWN_KEY);
      if (answer.status === 200) {
        passed++;
        counted += Number(answer.wasCounted);
        continue;
      }
      refusals++;
      expect(passed).toBeGreaterThanOrEqual(RATE);
      expect(answer).toMatchObject({
        status: 429,
        headers: { 'retry-after': '1', 'content-type': 'application/problem+json' },
        body: { detail: 'This key may make 10 requests a second' },
      });
    }
    expect(counted).toBeLessThanOrEqual(RATE * (1 + (performance.now() - started) / 1000));
    expect((await replicas[0].request('GET', '/client', { key: OTHER_KEY })).status).toBe(200);
    await until(async () => (await timed(replicas[1], OWN_KEY)).status === 200);
  });

  it('spares admin routes and health checks, and is off by default', async () => {
    const answers = [
      ...(await burst(replicas, 'GET', '/admin/queues')),
      ...(await burst(replicas, 'GET', '/health/live')),
      ...(await burst([apps.gateway], 'GET', '/payments')),
    ];
    expect(answers.filter(({ status }) => status !== 200)).toEqual([]);
  });

  it('lets reads through while Redis is frozen', async () => {
    servers.redis.freeze();
    const answers = await burst(replicas, 'GET', '/payments').finally(() => servers.redis.thaw());
    for (const gateway of [apps.gateway, ...others]) {
      await until(async () => (await gateway.request('GET', '/health/ready')).status === 200);
    }
    expect(answers.filter(({ status }) => status !== 200)).toEqual([]);
  });
});

describe('an error', () => {
  const typed = (type: string) => ({ body: JOHN, headers: { 'content-type': type } });

  it.each<[string, RequestOptions, number, RegExp]>([
    ['GET /nothing', {}, 404, /GET \/nothing/],
    ['DELETE /payments', {}, 404, /DELETE \/payments/],
    ['GET /payments/%zz', {}, 400, /url/i],
    [`GET /payments/${'a'.repeat(1100)}`, {}, 414, /length/],
    ['GET /payments?limit=many', {}, 400, /limit/],
    ['GET /payments?limit=1&limit=2', {}, 400, /limit/],
    ['GET /payments?colour=red', {}, 400, /colour is not a known field/],
    ['POST /payments', {}, 400, /first_name is required/],
    ['POST /payments', { body: 'null' }, 400, /must be a JSON object/],
    ['POST /payments', { body: "{'first_name': 'JOHN'}" }, 400, /not valid JSON.*position 1/],
    ['POST /payments/batch', { body: `{"payments": [${' '.repeat(5000)}}` }, 400, /not valid JSON/],
    ['POST /payments', typed('application/x-www-form-urlencoded'), 415, /application\/json/],
    ['POST /payments', typed('json'), 415, /application\/json/],
    ['POST /payments', { body: JOHN, headers: { 'content-encoding': 'gzip' } }, 415, /compressed/],
    ['GET /broken', {}, 500, /^Something went wrong; the log has more under this request_id$/],
  ])('is problem+json: case %#', async (line, options, status, detail) => {
    const [method, path] = line.split(' ');
    const { headers, body, ...answer } = await call(method, path, options);
    expect([answer.status, headers['content-type']]).toEqual([status, 'application/problem+json']);
    expect(body).toMatchObject({ type: 'about:blank', status, detail: expect.stringMatching(detail) });
    expect(body.request_id).toBe(headers['x-request-id']);
  });

  it.each([
    ['not HTTP\r\n\r\n', 400],
    [`GET / HTTP/1.1\r\nCookie: ${'a'.repeat(17_000)}\r\n\r\n`, 431],
  ])('is problem+json before there is a request too: case %#', async (bytes, status) => {
    const socket = connect(Number(new URL(apps.gateway.url).port), '127.0.0.1');
    socket.write(bytes);
    const [head, body] = (await text(socket)).split('\r\n\r\n');
    expect(head).toContain('Content-Type: application/problem+json');
    expect(JSON.parse(body)).toMatchObject({ status });
  });

  it.each(['application/json; charset=UTF-8', 'Application/JSON'])(
    'does not follow from %s',
    async (type) => {
      expect((await call('POST', '/payments', typed(type))).status).toBe(202);
    },
  );
});
