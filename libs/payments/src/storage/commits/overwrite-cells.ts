// Edits the values in SQL that Paybelt has written itself. Its literals never hold a backslash (see `sqlValue`).

/** Both records are from a column's name to an SQL literal. */
export interface RowEdit {
  table: string;
  key: Record<string, string>;
  values: Record<string, string>;
}

const INSERT = /^(\s*INSERT INTO `?(\w+)`?\s*\(([^)]*)\) VALUES )/;
/** The form in which payments are changed together: each value is one literal, or an ELT with one for each row. */
const UPDATE = /^(\s*UPDATE (\w+) FORCE INDEX \(PRIMARY\) SET )(.*)( WHERE (\w+) IN \(([\d,]+)\))$/s;

/** The same statements, with other values for the rows that have those keys, and the binaries that they replace. */
export function overwriteCells(
  sql: string,
  edits: readonly RowEdit[],
): { sql: string; unusedBinaries: number[] } {
  const unusedBinaries: number[] = [];
  const statements = split(sql, ';').map((statement) =>
    INSERT.test(statement) ? editInsert(statement, edits, unusedBinaries) : editUpdate(statement, edits),
  );
  return { sql: statements.join(';'), unusedBinaries };
}

function editInsert(statement: string, edits: readonly RowEdit[], unusedBinaries: number[]): string {
  const [, start, table, names] = INSERT.exec(statement)!;
  const own = edits.filter((edit) => edit.table === table);
  if (own.length === 0) return statement;
  const columns = names.split(',').map((name) => name.trim().replaceAll('`', ''));
  // The last row is followed by any ON DUPLICATE KEY UPDATE, whose assignments are then parts too.
  const edited = split(statement.slice(start.length), ',').map((part) => {
    const [row, ...rest] = split(part.trimStart(), ' ');
    if (!row.startsWith('(')) return part;
    const cells = split(row.slice(1, -1), ',');
    const edit = own.find(({ key }) =>
      // A new payment's INSERT has no row number, and is known by its id alone.
      Object.entries(key).every(
        ([name, value]) => !columns.includes(name) || cells[columns.indexOf(name)].trim() === value,
      ),
    );
    for (const [name, value] of Object.entries(edit?.values ?? {})) {
      const place = columns.indexOf(name);
      if (place < 0) continue;
      if (cells[place].startsWith('@binary'))
        unusedBinaries.push(Number(cells[place].slice('@binary'.length)));
      cells[place] = value;
    }
    return edit ? [`(${cells.join()})`, ...rest].join(' ') : part;
  });
  return start + edited.join();
}

function editUpdate(statement: string, edits: readonly RowEdit[]): string {
  const [, start, table, assignments, end, keyName, keys] = UPDATE.exec(statement) ?? [];
  const edit = edits.find(
    (each) => each.table === table && keys.split(',').includes(unquoted(each.key[keyName])),
  );
  if (!edit) return statement;
  const edited = split(assignments, ',').map((assignment) => {
    const [, name, value] = /^(\w+) = (.*)$/s.exec(assignment) ?? [];
    if (!(name in edit.values)) return assignment;
    const each = value.startsWith('ELT(') ? split(value.slice('ELT('.length, -1), ',').slice(1) : undefined;
    const values = keys
      .split(',')
      .map((key, place) =>
        key === unquoted(edit.key[keyName]) ? edit.values[name] : (each?.[place].trim() ?? value),
      );
    return `${name} = ELT(INTERVAL(${keyName}, ${keys}), ${values.join()})`;
  });
  return start + edited.join() + end;
}

/** A BIGINT is a string in JavaScript, and so is written in quotes. */
function unquoted(literal = ''): string {
  return literal.replaceAll("'", '');
}

/** Splits at each separator that is outside all quotes and parentheses. */
function split(text: string, separator: ';' | ',' | ' '): string[] {
  const parts: string[] = [];
  let [depth, start] = [0, 0];
  for (let place = 0; place < text.length; place++) {
    const character = text[place];
    if (character === "'") place = Math.max(place, text.indexOf("'", place + 1));
    else if (character === '(') depth++;
    else if (character === ')') depth--;
    else if (character === separator && depth === 0) {
      parts.push(text.slice(start, place));
      start = place + 1;
    }
  }
  return [...parts, text.slice(start)];
}
