import fc from 'fast-check';
import { readSources } from './sources.js';

describe('readSources', () => {
  it('reads a scheme in any letter case, and secrets with spaces and colons', () => {
    const sources = readSources({
      WEBHOOK_SOURCE_MY_REPO: ' GitHub: a b:c ',
      WEBHOOK_SOURCE_UNSET: '',
      OTHER: 'x',
    });
    expect([...sources.values()]).toMatchObject([
      { name: 'my_repo', scheme: { name: 'github' }, secrets: ['a b:c'] },
    ]);
  });

  it.each([
    'hunter2',
    'paypall:hunter2',
    'basic:hunter2',
    'stripe',
    'stripe: ,',
    'stripe:hunter2,b,c',
    'none:hunter2',
    'adyen:hunter2',
    'standard:hunter2!',
  ])('refuses %s by the name of the setting, without quoting it', (value) =>
    expect(() => readSources({ WEBHOOK_SOURCE_A: value })).toThrow(/^WEBHOOK_SOURCE_A(?!.*hunter2)/),
  );

  it('takes any secret of its own setting exactly as it is written', () => {
    const secret = fc.string({ minLength: 1, unit: 'grapheme' }).filter((text) => text.trim() !== '');
    fc.assert(
      fc.property(secret, secret, (current, old) => {
        const env = {
          WEBHOOK_SOURCE_A: 'woocommerce',
          WEBHOOK_SECRET_A: ` ${current},`,
          WEBHOOK_OLD_SECRET_A: old,
        };
        expect(readSources(env).get('a')!.keys.map(String)).toEqual([` ${current},`, old]);
      }),
      { seed: 1 },
    );
  });

  it.each(['woocommerce', 'github', 'gitlab', 'bitbucket', 'razorpay', 'checkout', 'hmac', 'token', 'basic'])(
    'refuses a comma after %s, and names the settings to use',
    (scheme) =>
      expect(() => readSources({ WEBHOOK_SOURCE_A: `${scheme}:k,9 hunter2` })).toThrow(
        /^(?!.*hunter2).*WEBHOOK_SECRET_A.*WEBHOOK_OLD_SECRET_A/,
      ),
  );

  it('splits at a comma that no secret of the scheme can hold', () => {
    expect(readSources({ WEBHOOK_SOURCE_A: 'stripe:whsec_a , whsec_b' }).get('a')!.secrets).toEqual([
      'whsec_a',
      'whsec_b',
    ]);
  });

  it.each([
    [{ WEBHOOK_SOURCE_A: 'github:x', WEBHOOK_SECRET_A: 'y' }, 'only the scheme'],
    [{ WEBHOOK_SOURCE_A: 'github:x', WEBHOOK_OLD_SECRET_A: 'y' }, 'WEBHOOK_SECRET_A is not set'],
    [{ WEBHOOK_SOURCE_A: 'github', WEBHOOK_SECRET_A: '' }, 'set WEBHOOK_SECRET_A'],
    [{ WEBHOOK_SOURCE_A: 'none', WEBHOOK_SECRET_A: 'y' }, 'WEBHOOK_SECRET_A: the scheme none'],
    [
      { WEBHOOK_SOURCE_A: 'adyen', WEBHOOK_SECRET_A: 'ab', WEBHOOK_OLD_SECRET_A: 'y' },
      'WEBHOOK_OLD_SECRET_A: its',
    ],
  ])('refuses %j', (env, message) => expect(() => readSources(env)).toThrow(message));

  it('reads options as documentation spells them', () => {
    const sources = readSources({
      WEBHOOK_SOURCE_A: 'hmac:x',
      WEBHOOK_OPTIONS_A: ' Header = X-Sig, hash=SHA-512,encoding=Base64,id-field=data.id,',
    });
    expect(sources.get('a')!.options).toEqual({
      header: 'X-Sig',
      hash: 'sha512',
      encoding: 'base64',
      id_field: 'data.id',
    });
  });

  it.each([
    ['hmac:x', 'hash=md5', 'hash must be one of sha1'],
    ['hmac:x', 'heder=X', 'and not heder'],
    ['hmac:x', 'sha256', 'takes header=…'],
    ['stripe:x', 'header=X', 'takes no options'],
    ['square:x', '', 'needs url='],
    ['square:x', 'url=example.com/hook', 'whole notification URL'],
    ['hmac:x', 'signed={timestamp}.{body}', 'goes together'],
    ['hmac:x', 'timestamp_header=X-Time,signed={body}', 'goes together'],
    ['hmac:x', 'signed={time}.{body}', 'may hold'],
    ['hmac:x', 'signed={id}.{body}', 'needs id_header'],
    ['', 'header=X', 'WEBHOOK_SOURCE_A is not set'],
  ])('refuses %s with the options "%s"', (source, options, message) =>
    expect(() => readSources({ WEBHOOK_SOURCE_A: source, WEBHOOK_OPTIONS_A: options })).toThrow(
      new RegExp(`^WEBHOOK_OPTIONS_A.*${message}`),
    ),
  );

  it('refuses two settings for one source', () => {
    expect(() => readSources({ WEBHOOK_SOURCE_A: 'github:x', WEBHOOK_SOURCE_a: 'none' })).toThrow(
      'same source',
    );
  });
});
