import { readSources } from './sources.js';

describe('readSources', () => {
  it('reads a scheme in any letter case, and secrets with spaces and colons', () => {
    const sources = readSources({
      WEBHOOK_SOURCE_MY_REPO: ' GitHub: a b:c , old ',
      WEBHOOK_SOURCE_UNSET: '',
      OTHER: 'x',
    });
    expect([...sources.values()]).toMatchObject([
      { name: 'my_repo', scheme: 'github', secrets: ['a b:c', 'old'] },
    ]);
  });

  it.each([
    'hunter2',
    'paypal:hunter2',
    'stripe',
    'stripe: ,',
    'stripe:hunter2,b,c',
    'none:hunter2',
    'adyen:hunter2',
    'standard:hunter2!',
  ])('refuses %s by the name of the setting, without quoting it', (value) =>
    expect(() => readSources({ WEBHOOK_SOURCE_A: value })).toThrow(/^WEBHOOK_SOURCE_A(?!.*hunter2)/),
  );

  it('refuses two settings for one source', () => {
    expect(() => readSources({ WEBHOOK_SOURCE_A: 'github:x', WEBHOOK_SOURCE_a: 'none' })).toThrow(
      'same source',
    );
  });
});
