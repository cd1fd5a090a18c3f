import { execFileSync } from 'node:child_process';
import { Paddle } from '@paddle/paddle-node-sdk';
import fc from 'fast-check';
import Razorpay from 'razorpay';
import { Webhook } from 'standardwebhooks';
import Stripe from 'stripe';
import { keyOf, type WebhookRejection } from './scheme.js';
import { BUILT_IN_SCHEMES, schemesByName } from './schemes.js';
import { signTestWebhook } from './test-webhook.js';

// Hex digits are base64 too, so these suit every scheme.
const [SECRET, OLDER, WRONG] = ['0a1b', '2c3d', '4e5f'].map((digits) => digits.repeat(8));
const SQUARE = { url: 'https://example.com/webhooks/square' };
const NOW = Math.floor(Date.now() / 1000);

function verify(
  name: string,
  headers: Record<string, string>,
  body: string | Buffer,
  secrets = [SECRET],
  options: Record<string, string> = name === 'square' ? SQUARE : {},
) {
  const scheme = schemesByName().get(name)!;
  try {
    return scheme.verify(
      { headers, body: Buffer.from(body) },
      { keys: secrets.map((secret) => keyOf(scheme, secret)), options },
      NOW * 1000,
    );
  } catch (error) {
    return (error as WebhookRejection).reason ?? error;
  }
}

/** In a process of its own, since Jest cannot load this package. */
function signAsGithub(secret: string, payload: string) {
  const code = `import('@octokit/webhooks-methods').then((sdk) => sdk.sign(...process.argv.slice(1))).then(console.log)`;
  return execFileSync(process.execPath, ['-e', code, secret, payload], { encoding: 'utf8' }).trim();
}

function openssl(text: string, { algorithm = 'sha256', key = `key:${SECRET}` } = {}) {
  return execFileSync('openssl', ['dgst', `-${algorithm}`, '-mac', 'HMAC', '-macopt', key, '-binary'], {
    input: text,
  });
}

describe("against the providers' own code", () => {
  const body =
    '{"id":"evt_1", "type":"a.b","event":"c.d","event_id":"ntf_1","event_type":"e.f","name":"Zoë 😀"}';

  it.each(['webhook', 'svix'])('standard, with %s- headers and several signatures', (prefix) => {
    const signature = new Webhook(`whsec_${SECRET}`).sign('msg_1', new Date(NOW * 1000), body);
    const headers = {
      [`${prefix}-id`]: 'msg_1',
      [`${prefix}-timestamp`]: `${NOW}`,
      [`${prefix}-signature`]: `v1a,AAAA v1,AAAA ${signature}`,
    };
    expect(verify('standard', headers, body, [`whsec_${SECRET}`])).toEqual([{ id: 'msg_1', type: 'a.b' }]);
    expect(verify('standard', { ...headers, [`${prefix}-id`]: 'msg_2' }, body)).toBe('signature');
  });

  it('stripe, with several signatures, and never by a v0 one', () => {
    const list = Stripe.webhooks.generateTestHeaderString({ payload: body, secret: SECRET, timestamp: NOW });
    const several = list.replace(',', ',v1=00,');
    expect(verify('stripe', { 'stripe-signature': several }, body)).toEqual([{ id: 'evt_1', type: 'a.b' }]);
    expect(verify('stripe', { 'stripe-signature': list.replace('v1=', 'v0=') }, body)).toBe('signature');
  });

  it.each([body, 'payload=%7B%7D'])('github: %s', (payload) => {
    const headers = {
      'x-hub-signature-256': signAsGithub(SECRET, payload),
      'x-github-delivery': 'd1',
      'x-github-event': 'push',
    };
    expect(verify('github', headers, payload)).toEqual([{ id: 'd1', type: 'push' }]);
  });

  it('razorpay', () => {
    const { headers } = signTestWebhook({ scheme: 'razorpay', secret: SECRET, body, id: 'r1' });
    expect(Razorpay.validateWebhookSignature(body, headers['x-razorpay-signature'], SECRET)).toBe(true);
    expect(verify('razorpay', headers, body)).toEqual([{ id: 'r1', type: 'c.d' }]);
  });

  it('paddle', async () => {
    const { headers } = signTestWebhook({ scheme: 'paddle', secret: SECRET, body });
    const { webhooks } = new Paddle('unused');
    expect(await webhooks.isSignatureValid(body, SECRET, headers['paddle-signature'])).toBe(true);
    expect(verify('paddle', headers, body)).toEqual([{ id: 'ntf_1', type: 'e.f' }]);
  });
});

describe('a secret that is sent as it is', () => {
  it.each([
    ['token', 's3cret', {}, { authorization: 'bearer s3cret' }],
    ['token', 's3cret', { header: 'Verif-Hash' }, { 'verif-hash': 's3cret' }],
    ['basic', 'shop:pa:ss', {}, { authorization: `Basic ${btoa('shop:pa:ss')}` }],
    ['gitlab', 's3cret', {}, { 'x-gitlab-token': 's3cret' }],
  ])('%s takes %s and nothing else (%#)', (scheme, secret, options, headers) => {
    expect(verify(scheme, headers, '{}', [`${secret}x`, secret], options)).toHaveLength(1);
    expect(verify(scheme, headers, '{}', [`${secret}x`, secret.slice(0, -1)], options)).toBe('signature');
    expect(verify(scheme, {}, '{}', [secret], options)).toBe('missing_header');
  });

  it("is not what gitlab's signing token is taken as", () => {
    const secret = `whsec_${SECRET}`;
    const headers = {
      'webhook-id': 'k1',
      'webhook-timestamp': `${NOW}`,
      'webhook-signature': new Webhook(secret).sign('k1', new Date(NOW * 1000), '{}'),
      'x-gitlab-event': 'Push Hook',
    };
    expect(verify('gitlab', headers, '{}', [secret])).toEqual([{ id: 'k1', type: 'Push Hook' }]);
    expect(verify('gitlab', headers, '{ }', [secret])).toBe('signature');
    expect(verify('gitlab', { 'x-gitlab-token': secret }, '{}', [secret])).toBe('missing_header');
  });
});

describe("a delivery's id", () => {
  it('of gitlab without an Idempotency-Key comes from its UUID and its body', () => {
    const idOf = (uuid: string, body: string) =>
      JSON.stringify(verify('gitlab', { 'x-gitlab-token': SECRET, 'x-gitlab-event-uuid': uuid }, body));
    expect(new Set([idOf('u1', '1'), idOf('u1', '1'), idOf('u1', '2'), idOf('u2', '1')]).size).toBe(3);
  });

  it('is found in a form', () => {
    const headers = { 'content-type': 'application/x-www-form-urlencoded' };
    expect(verify('none', headers, 'a=1&data%5Bid%5D=d+1', [], { id_field: 'data[id]' })).toEqual([
      { id: 'd 1' },
    ]);
  });

  it.each([
    {},
    { id_header: 'X-Id' },
    { id_field: 'events.0.id', type_field: 'events[0].kind' },
    { id_field: '0.id', type_field: '0.type' },
  ])('of a test webhook is the one asked for, with the options %j', (options) => {
    for (const scheme of ['none', 'token', 'basic', 'hmac']) {
      const { headers, body } = signTestWebhook({ scheme, secret: 'a:b', options, id: 'd1', type: 'paid' });
      expect(verify(scheme, headers, body, ['a:b'], options as Record<string, string>)).toEqual([
        { id: 'd1', type: 'paid' },
      ]);
    }
  });
});

it("names square's url as a cause of a wrong signature", () => {
  const signed = signTestWebhook({ scheme: 'square', secret: SECRET, options: SQUARE });
  const source = { keys: [Buffer.from(SECRET)], options: { url: `${SQUARE.url}/` } };
  expect(() => schemesByName().get('square')!.verify(signed, source, 0)).toThrow('option url');
});

describe('against OpenSSL', () => {
  it('shopify', () => {
    const body = '{"id":820982911946154508}';
    const headers = {
      'x-shopify-hmac-sha256': openssl(body).toString('base64'),
      'x-shopify-webhook-id': 'w1',
      'x-shopify-topic': 'orders/create',
    };
    expect(verify('shopify', headers, body)).toEqual([{ id: 'w1', type: 'orders/create' }]);
  });

  it.each([
    [
      '{"type":"event_callback","event":{"type":"app_mention"},"event_id":"Ev1"}',
      { id: 'Ev1', type: 'app_mention' },
    ],
    ['command=%2Fpay&text=', {}],
  ])('slack: %s', (body, identity) => {
    const headers = {
      'x-slack-signature': `v0=${openssl(`v0:${NOW}:${body}`).toString('hex')}`,
      'x-slack-request-timestamp': `${NOW}`,
    };
    expect(verify('slack', headers, body)).toEqual([identity]);
  });

  it('paystack, whose deliveries are told apart by their bodies', () => {
    const [first, again, other] = [1, 1, 2].map((id) => {
      const body = `{"event":"charge.success","data":{"id":${id}}}`;
      const signature = openssl(body, { algorithm: 'sha512' }).toString('hex');
      return verify('paystack', { 'x-paystack-signature': signature }, body);
    });
    expect(first).toEqual([{ id: expect.any(String), type: 'charge.success' }]);
    expect(again).toEqual(first);
    expect(other).not.toEqual(first);
  });

  it('square, which signs its address too', () => {
    const body = '{"merchant_id":"M","type":"payment.updated","event_id":"e1"}';
    const headers = { 'x-square-hmacsha256-signature': openssl(SQUARE.url + body).toString('base64') };
    expect(verify('square', headers, body)).toEqual([{ id: 'e1', type: 'payment.updated' }]);
    expect(verify('square', headers, body, [SECRET], { url: `${SQUARE.url}/` })).toBe('signature');
  });

  it('checkout', () => {
    const body = '{"id":"evt_1","type":"payment_captured","data":{"id":"pay_1"}}';
    expect(verify('checkout', { 'cko-signature': openssl(body).toString('hex') }, body)).toEqual([
      { id: 'evt_1', type: 'payment_captured' },
    ]);
  });

  it.each(['x-request-uuid', 'x-request-id'])('bitbucket, with %s', (idHeader) => {
    const headers = {
      'x-hub-signature': `sha256=${openssl('{}').toString('hex')}`,
      'x-event-key': 'repo:push',
      [idHeader]: 'r1',
    };
    expect(verify('bitbucket', headers, '{}')).toEqual([{ id: 'r1', type: 'repo:push' }]);
  });

  it('woocommerce, whose ids repeat within a second and whose ping is unsigned', () => {
    const [first, again, other] = ['{"id":1}', '{"id":1}', '{"id":2}'].map((body) => {
      const signature = openssl(body).toString('base64');
      const headers = {
        'x-wc-webhook-signature': signature,
        'x-wc-webhook-delivery-id': 'd1',
        'x-wc-webhook-topic': 'order.created',
      };
      return verify('woocommerce', headers, body);
    });
    expect(first).toMatchObject([{ type: 'order.created' }]);
    expect(again).toEqual(first);
    expect(other).not.toEqual(first);
    expect(verify('woocommerce', {}, 'webhook_id=12')).toEqual([]);
    expect(verify('woocommerce', {}, 'webhook_id=12&order=1')).toBe('missing_header');
  });

  it.each([
    ['sha1', 'hex', 'sha1='],
    ['sha256', 'base64', ''],
    ['sha256', 'hex', 'sha256= '],
    ['sha256', 'base64', 'v1=AAAA, v1 = '],
    ['sha512', 'base64', 'v1,'],
  ] as const)('hmac, with %s in %s after "%s"', (hash, encoding, label) => {
    const body = '{"data":{"id":7},"kind":"paid"}';
    const options = { header: 'X-Sig', hash, encoding, id_field: 'data.id', type_field: 'kind' };
    const headers = { 'x-sig': label + openssl(body, { algorithm: hash }).toString(encoding) };
    expect(verify('hmac', headers, body, [SECRET], options)).toEqual([{ id: '7', type: 'paid' }]);
    expect(verify('hmac', headers, body, [WRONG], options)).toBe('signature');
  });

  it.each([
    [{ timestamp_header: 'X-Time' }, (time: number) => `${time}`, 'T.{}'],
    [
      { timestamp_header: 'X-Time', signed: 'v0:{timestamp}:{body}' },
      (time: number) => `${time}123`,
      'v0:T:{}',
    ],
    [
      { timestamp_header: 'X-Time', signed: '{body}\\n{timestamp}' },
      (time: number) => new Date(time * 1000).toJSON(),
      '{}\nT',
    ],
    [
      { timestamp_label: 'ts', id_header: 'X-Id', signed: '{id}|{timestamp}|{body}' },
      (time: number) => `${time}`,
      'd1|T|{}',
    ],
  ])('hmac, with a signed timestamp: %j', (options, write, signed) => {
    const check = (time: number, claimed = time) => {
      const signature = openssl(signed.replace('T', write(time))).toString('hex');
      const headers = {
        'x-time': write(claimed),
        'x-id': 'd1',
        'x-signature': `ts=${write(claimed)}; s=${signature}`,
      };
      return verify('hmac', headers, '{}', [SECRET], options as Record<string, string>);
    };
    expect([check(NOW), check(NOW - 301), check(NOW - 301, NOW)]).toEqual([
      [expect.anything()],
      'timestamp',
      'signature',
    ]);
  });

  it('bitbucket, with a space after the label, and unsigned only for its ping', () => {
    const signed = { 'x-hub-signature': `sha256= ${openssl('{}').toString('hex')}`, 'x-request-id': 'r1' };
    expect(verify('bitbucket', signed, '{}')).toEqual([{ id: 'r1' }]);
    expect(verify('bitbucket', { 'x-event-key': 'diagnostics:ping' }, '{"test": true}')).toEqual([]);
    expect(verify('bitbucket', { 'x-event-key': 'repo:push' }, '{}')).toBe('missing_header');
  });

  describe('adyen', () => {
    const item = (code: string, signedCode = code) => {
      const signed = `881::Shop:order:7:9007199254740993:EUR:${signedCode}:true`;
      const signature = openssl(signed, { key: `hexkey:${SECRET}` }).toString('base64');
      return `{"NotificationRequestItem":{"additionalData":{"hmacSignature":"${signature}"},"pspReference":"881",
        "merchantAccountCode":"Shop","merchantReference":"order:7","eventCode":"${code}","success":"true",
        "amount":{"currency":"EUR","value":9007199254740993}}}`;
    };
    const verifyItems = (...items: string[]) =>
      verify('adyen', {}, `{"notificationItems":[${items.join()}]}`);

    it('finds a delivery in each item', () => {
      expect(verifyItems(item('AUTHORISATION'), item('CAPTURE'))).toMatchObject([
        { type: 'AUTHORISATION' },
        { type: 'CAPTURE' },
      ]);
    });

    it('tells apart events that differ only in unsigned fields', () => {
      const [undefended, again, lost] = ['Undefended', 'Undefended', 'Lost'].map((status) =>
        verifyItems(item('CHARGEBACK').replace('"hmacS', `"disputeStatus":"${status}","hmacS`)),
      );
      expect(lost).toMatchObject([{ type: 'CHARGEBACK' }]);
      expect(lost).not.toEqual(undefended);
      expect(again).toEqual(undefended);
    });

    it('knows a repeat that has another eventDate', () => {
      const [first, again] = ['10:00', '10:05'].map((time) =>
        verifyItems(item('CAPTURE').replace('"success', `"eventDate":"2027-01-31T${time}:00Z","success`)),
      );
      expect(first).toEqual([{ id: expect.any(String), type: 'CAPTURE' }]);
      expect(again).toEqual(first);
    });

    it('takes a signature of the whole body in a header', () => {
      const body = '{"data":{"id":"AH1"},"type":"balancePlatform.accountHolder.updated"}';
      const headers = { hmacsignature: openssl(body, { key: `hexkey:${SECRET}` }).toString('base64') };
      expect(verify('adyen', headers, body)).toMatchObject([
        { type: 'balancePlatform.accountHolder.updated' },
      ]);
      expect(verify('adyen', headers, `${body} `)).toBe('signature');
    });

    it('refuses all items if one is not what was signed', () => {
      expect(verifyItems(item('AUTHORISATION'), item('CAPTURE', 'REFUND'))).toBe('signature');
      expect(verifyItems(item('AUTHORISATION'), '{"NotificationRequestItem":{}}')).toBe('missing_header');
    });

    it.each([
      '',
      'null',
      '{"NotificationRequestItem":null}',
      '{"NotificationRequestItem":{"additionalData":{"hmacSignature":""},"success":{"toString":1}}}',
      '['.repeat(100_000),
    ])('refuses a body of another shape (%#)', (items) => expect(verifyItems(items)).toBe('malformed'));
  });
});

const WITHOUT_HMAC = ['none', 'paypal', 'basic', 'token', 'gitlab'];

describe.each(BUILT_IN_SCHEMES.map(({ name }) => name).filter((name) => !WITHOUT_HMAC.includes(name)))(
  '%s',
  (scheme) => {
    const signed = (secret: string, age = 0) =>
      signTestWebhook({
        scheme,
        secret,
        options: scheme === 'square' ? SQUARE : {},
        type: 'some.type',
        at: new Date((NOW - age) * 1000),
      });

    it('takes the current and the older secret, and no other', () => {
      for (const secret of [SECRET, OLDER]) {
        const { headers, body, deliveryId } = signed(secret);
        expect(verify(scheme, headers, body, [SECRET, OLDER])).toEqual([
          { id: deliveryId ?? undefined, type: 'some.type' },
        ]);
      }
      const { headers, body } = signed(WRONG);
      expect(verify(scheme, headers, body, [SECRET, OLDER])).toBe('signature');
    });

    if (scheme === 'adyen') return;

    it('notices a change to any byte of the body', () => {
      const { headers, body } = signed(SECRET);
      for (let at = 0; at < body.length; at++) {
        expect(verify(scheme, headers, Buffer.from(body.with(at, body[at] ^ 1)))).toBe('signature');
      }
    });

    it('names a missing header, and rejects any other signature without crashing', () => {
      const { headers, body } = signed(SECRET);
      expect(verify(scheme, {}, body)).toBe('missing_header');
      const name = Object.keys(headers).find((key) => /signature|hmac/.test(key))!;
      fc.assert(
        fc.property(fc.integer({ min: 1, max: headers[name].length - 3 }), (length) => {
          expect(verify(scheme, { ...headers, [name]: headers[name].slice(0, length) }, body)).toBe(
            'signature',
          );
        }),
        { seed: 1, numRuns: 30 },
      );
    });

    if (!['standard', 'stripe', 'slack', 'paddle'].includes(scheme)) return;

    it.each([1, -1])('allows 300 seconds of skew and no more (%d)', (direction) => {
      const [inTime, late] = [signed(SECRET, 300 * direction), signed(SECRET, 301 * direction)];
      expect(verify(scheme, inTime.headers, inTime.body)).toHaveLength(1);
      expect(verify(scheme, late.headers, late.body)).toBe('timestamp');
    });
  },
);
