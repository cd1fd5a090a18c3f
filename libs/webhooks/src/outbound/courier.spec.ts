import { Settings } from '#platform';
import { until } from '../../../../test/support/until.js';
import { type Receiver, startReceiver } from '../../../../test/support/webhook-receiver.js';
import { Courier } from './courier.js';
import { OutboundSettings } from './outbound-settings.js';

let receiver: Receiver;
let courier: Courier;

beforeEach(async () => (receiver = await startReceiver()));
afterEach(async () => {
  await courier.onApplicationShutdown();
  receiver.close();
});

function send({ origin = 'http://127.0.0.1', allow = '127.0.0.1', timeout = '15000' } = {}) {
  courier = new Courier(
    new OutboundSettings(new Settings({ OUTBOUND_ALLOW_CIDRS: allow, OUTBOUND_TIMEOUT_MS: timeout })),
  );
  return courier.send(
    { endpoint: 1, url: new URL(`${origin}:${receiver.port}`), keys: [Buffer.of(1)] },
    'evt_1',
    '{}',
  );
}

describe('Courier', () => {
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
