import fc from 'fast-check';
import { sqlValue } from '#platform';
import { overwriteCells } from './overwrite-cells.js';

const text = fc.oneof(fc.string(), fc.string({ unit: fc.constantFrom(...`'(),; \\é`, '), (', 'ELT(') }));
const edits = (id: number) => [{ table: 'notes', key: { id: String(id) }, values: { text: 'NULL' } }];

it('changes one cell of an INSERT, whatever the texts hold', () => {
  const sql = (texts: (string | null)[]) => {
    const rows = texts.map((each, id) => `(${id},${sqlValue(each)},${sqlValue(`${id}; (`)})`).join();
    const insert = (table: string) => `INSERT INTO ${table} (\`id\`,\`text\`,\`other\`) VALUES`;
    return `${insert('notes')} ${rows} ON DUPLICATE KEY UPDATE a = VALUES(a),b = 1; ${insert('more')} (0,'a','b')`;
  };
  fc.assert(
    fc.property(fc.array(text, { minLength: 1 }), fc.nat(), (texts, draw) => {
      const id = draw % texts.length;
      expect(overwriteCells(sql(texts), edits(id)).sql).toBe(
        sql(texts.map((each, n) => (n === id ? null : each))),
      );
    }),
    { seed: 1 },
  );
});

it("changes one row's value in an UPDATE of several", () => {
  const sql = (value: string) =>
    `UPDATE notes FORCE INDEX (PRIMARY) SET n = 1,text = ${value} WHERE id IN (4,7)`;
  const erased = sql(`ELT(INTERVAL(id, 4,7), 'a, b',NULL)`);
  expect(overwriteCells(sql(`'a, b'`), edits(7)).sql).toBe(erased);
  expect(overwriteCells(sql(`ELT(INTERVAL(id, 4,7), 'a, b','c')`), edits(7)).sql).toBe(erased);
  expect(overwriteCells(erased, edits(7)).sql).toBe(erased);
});

it('names the binary that an erased cell held', () => {
  const sql = (cell: string) => `INSERT INTO notes (id, text) VALUES (1,@binary0),(2,${cell})`;
  expect(overwriteCells(sql('@binary1'), edits(2))).toEqual({ sql: sql('NULL'), unusedBinaries: [1] });
});
