import { execFileSync } from 'node:child_process';
import { sign } from 'node:crypto';
import { gzipSync } from 'node:zlib';
import { PayPalCertificates } from './paypal-certificates.js';
import { payPalScheme } from './paypal.js';
import type { WebhookRejection } from './scheme.js';

const URL = 'https://api.paypal.com/v1/notifications/certs/CERT-1';
const BODY = '{"id":"WH-1","event_type":"PAYMENT.CAPTURE.COMPLETED","resource":{"id":"2","name":"Zoë"}}';
const DAY = 86_400_000;

/** A private key and its certificate, in one text. */
function makeCertificate() {
  const command =
    'req -x509 -newkey rsa:2048 -nodes -keyout - -days 2 -subj /CN=messageverificationcerts.paypal.com';
  return execFileSync('openssl', command.split(' '), { encoding: 'utf8', stdio: 'pipe' });
}

const [own, other] = [makeCertificate(), makeCertificate()];
const download = jest.fn<Promise<Response>, Parameters<typeof fetch>>();
let scheme: ReturnType<typeof payPalScheme>;

beforeEach(() => {
  download
    .mockReset()
    .mockImplementation(async () => new Response(own.slice(own.indexOf('-----BEGIN CERT'))));
  scheme = payPalScheme(new PayPalCertificates(download));
});

async function verify({ key = own, webhookId = 'WEBHOOK1', body = BODY, url = URL, now = Date.now() } = {}) {
  // A gzip file ends with the CRC-32 of its contents and their length.
  const checksum = gzipSync(BODY).subarray(-8).readUInt32LE();
  const signature = sign('sha256', Buffer.from(`t1|2027-01-01T10:00:00Z|${webhookId}|${checksum}`), key);
  const headers = {
    'paypal-transmission-id': 't1',
    'paypal-transmission-time': '2027-01-01T10:00:00Z',
    'paypal-transmission-sig': signature.toString('base64'),
    'paypal-auth-algo': 'SHA256withRSA',
    'paypal-cert-url': url,
  };
  try {
    return await scheme.verify(
      { headers, body: Buffer.from(body) },
      { keys: [Buffer.from('WEBHOOK1')], options: {} },
      now,
    );
  } catch (error) {
    return (error as WebhookRejection).reason ?? error;
  }
}

describe('paypal', () => {
  it('verifies with one download of the certificate, which follows no redirect', async () => {
    const identities = [{ id: 'WH-1', type: 'PAYMENT.CAPTURE.COMPLETED' }];
    expect([...(await Promise.all([verify(), verify()])), await verify()]).toEqual(Array(3).fill(identities));
    expect(download.mock.calls).toMatchObject([[URL, { redirect: 'error' }]]);
  });

  it("refuses another key, another account's webhook, another body and an expired certificate", async () => {
    const changes = [
      { key: other },
      { webhookId: 'WEBHOOK2' },
      { body: `${BODY} ` },
      { now: Date.now() + 3 * DAY },
    ];
    expect(await Promise.all(changes.map(verify))).toEqual(Array(4).fill('signature'));
  });

  it.each([
    URL.replace('https', 'http'),
    URL.replace('.com', '.com.example'),
    URL.replace('.com', '.com@host.example'),
    URL.replace('.com', '.com:8443'),
    URL.replace('api.', 'api.not'),
    URL.replace('CERT-1', '../../other'),
    `https://host.example/?${URL}`,
  ])('downloads nothing from %s', async (url) => {
    expect(await verify({ url })).toBe('signature');
    expect(download).not.toHaveBeenCalled();
  });

  it('asks for a retry while the download fails, and keeps no failure', async () => {
    download
      .mockRejectedValueOnce(new Error('down'))
      .mockResolvedValueOnce(new Response('no', { status: 404 }));
    expect([await verify(), await verify()]).toEqual(['certificate', 'certificate']);
    expect(await verify()).toHaveLength(1);
  });

  it('makes at most ten downloads a second', async () => {
    const now = Date.now();
    await Promise.all(Array.from({ length: 30 }, (_, n) => verify({ url: `${URL}${n}`, now })));
    expect(download).toHaveBeenCalledTimes(10);
  });
});
