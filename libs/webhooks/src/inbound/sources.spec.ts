import { readSources } from './sources.js';

describe('readSources', () => {
  it('reads a scheme in any letter case, and secrets with spaces and colons', () => {
    const sources = readSources({
      WEBHOOK_SOURCE_MY_REPO: ' GitHub: a b:c , old ',
      WEBHOOK_SOURCE_UNSET: '',
      OTHER: 'x',
    });
    expect([...sources.values()]).toMatchObject([
      { name: 'my_repo', scheme: { name: 'github' }, secrets: ['a b:c', 'old'] },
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
