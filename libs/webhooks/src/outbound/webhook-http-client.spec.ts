import type { Socket } from 'node:net';
import { readSettings, Settings } from '#platform';
import { until } from '../../../../test/support/until.js';
import { type Receiver, startReceiver } from '../../../../test/support/webhook-receiver.js';
import { type Target, WebhookHttpClient } from './webhook-http-client.js';
import { OutboundSettings } from '../endpoints/outbound-settings.js';

let receiver: Receiver;
let client: WebhookHttpClient;
let target: Target;

beforeEach(async () => (receiver = await startReceiver()));
afterEach(async () => {
  await client.onApplicationShutdown();
  receiver.close();
});

function send({ origin = 'http://127.0.0.1', allow = '127.0.0.1', timeout = '15000' } = {}) {
  client = new WebhookHttpClient(
    readSettings(
      OutboundSettings,
      new Settings({ OUTBOUND_ALLOW_CIDRS: allow, OUTBOUND_TIMEOUT_MS: timeout }),
    ),
  );
  target = {
    endpoint: 'ep_1',
    url: new URL(`${origin}:${receiver.port}`),
    keys: [Buffer.of(1)],
    headers: {},
  };
  return sendAgain();
}

const sendAgain = () => client.send(target, 'evt_1', { bytes: 2, headers: {} }, Buffer.from('{}'));

describe('WebhookHttpClient', () => {
  it.each(['http://127.0.0.1', 'http://localhost', 'https://localhost', 'http://[::ffff:127.0.0.1]'])(
    'opens no connection to %s unless it is allowed',
    async (origin) => {
      expect(await send({ origin, allow: '' })).toMatchObject({ error: 'address_not_allowed' });
      expect(receiver.connections).toBe(0);
    },
  );

  it('reaches an allowed address by its name', async () => {
    expect(await send({ origin: 'http://localhost' })).toMatchObject({ statusCode: 200 });
  });

  it.each([1, 7, 1000])('takes the answer after 100 Continue, sent %d bytes at a time', async (size) => {
    const answer =
      'HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\nLink: </a>\r\n\r\nHTTP/1.1 100 \r\n\r\n';
    receiver.respond = async (response) => {
      for (let at = 0; at < answer.length; at += size) {
        response.socket!.write(answer.slice(at, at + size));
        await new Promise(setImmediate);
      }
      response.writeHead(202).end('HTTP/1.1 100 is only text here');
    };
    expect(await send()).toMatchObject({ statusCode: 202 });
    await new Promise(setImmediate);
    expect(await sendAgain()).toMatchObject({ statusCode: 202 });
    expect(receiver.connections).toBe(1);
  });

  it('takes no answer that came before its call, and opens a new connection', async () => {
    let socket!: Socket;
    receiver.respond = (response) => ((socket = response.socket!), response.writeHead(500).end());
    await send();
    socket.write('HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n');
    await until(() => socket.destroyed);
    expect([(await sendAgain()).statusCode, receiver.connections]).toEqual([500, 2]);
  });

  it('hangs up on an endpoint that does not answer in time', async () => {
    let closed = false;
    receiver.respond = (response) => response.on('close', () => (closed = true)).writeProcessing();
    const outcome = await send({ timeout: '500' });
    expect([outcome.error, outcome.statusCode]).toEqual(['timeout', undefined]);
    await until(() => closed || receiver.calls.length === 0);
  });

  it('keeps the start of an endless answer, and its status', async () => {
    receiver.respond = (response) => response.writeHead(500).write('x'.repeat(1e6));
    const outcome = await send();
    expect(outcome).toMatchObject({ statusCode: 500, response: 'x'.repeat(500) });
    expect(outcome.error).toBeUndefined();
  });
});
