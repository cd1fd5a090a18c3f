import fc from 'fast-check';
import { pathOf, rawField, textAt, textField } from './json-fields.js';

const field = (json: string, name = 'id') => textField(Buffer.from(json), name);

describe('reading one field of a JSON body', () => {
  it('agrees with JSON.parse on any object, however it is indented', () => {
    const names = fc.oneof(fc.constantFrom('id', 'type', 'i', 'idx', '"id":'), fc.string());
    fc.assert(
      fc.property(
        fc.dictionary(names, fc.jsonValue()),
        fc.constantFrom('', '\t', '\r\n '),
        fc.nat(1200),
        (object, indent, padding) => {
          const json = JSON.stringify({ padding: 'x'.repeat(padding), ...object }, null, indent);
          const raw = rawField(Buffer.from(json), 'id');
          expect(raw && JSON.parse(raw.toString())).toEqual(JSON.parse(json).id);
        },
      ),
      { seed: 1, numRuns: 2000 },
    );
  });

  it('never throws on text that is not JSON', () => {
    const pieces = fc.array(fc.constantFrom('{', '}', '[', ']', '"', '\\', ':', ',', '"id"', '1', 'x'));
    fc.assert(
      fc.property(pieces, (parts) => ['string', 'undefined'].includes(typeof field(`{${parts.join('')}`))),
      { seed: 1, numRuns: 1000 },
    );
  });

  it.each([
    ['{"id":820982911946154508}', '820982911946154508'],
    ['\ufeff{"id":"a"}', 'a'],
    ['{"\\u0069d":"caf\\u00e9"}', 'café'],
    ['{"data":{"id":"inner"},"id":"outer"}', 'outer'],
    ['{"data":[{"id":"inner"}]}', undefined],
    ['[{"id":"a"}]', undefined],
    ['{"id":null}', undefined],
    ['id=a', undefined],
  ])('reads %s', (json, expected) => expect(field(json)).toBe(expected));

  it('finds a value among the items of an array, whatever lies before it', () => {
    fc.assert(
      fc.property(fc.array(fc.jsonValue()), fc.string(), fc.constantFrom('', '\t'), (before, id, indent) => {
        const json = Buffer.from(JSON.stringify({ events: [...before, { id }] }, null, indent));
        for (const path of ['events.N.id', 'events[N].id', '$.events[N].id']) {
          expect(textAt(json, pathOf(path.replace('N', `${before.length}`)))).toBe(id);
        }
        expect(textAt(json, ['events', `${before.length + 1}`, 'id'])).toBeUndefined();
      }),
      { seed: 1, numRuns: 300 },
    );
  });

  it('reads past any depth of nesting', () => {
    expect(field(`{"a":${'['.repeat(1e6)}${']'.repeat(1e6)},"id":"x"}`)).toBe('x');
  });
});
