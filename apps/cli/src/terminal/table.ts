type Cell = string | number | boolean | null | undefined;

/** Users' text must not be able to move the cursor, recolour the terminal or fake a line. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu, (control) => {
    return `\\u${control.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}

/** Aligned columns; an empty header is left out. */
export function table(header: string[], rows: Cell[][]): string {
  const lines = [...(header.length ? [header] : []), ...rows].map((row) => row.map(cellText));
  const widths = lines[0]?.map((_, column) =>
    lines.reduce((most, line) => Math.max(most, line[column].length), 0),
  );
  return lines
    .map((line) =>
      line
        .map((text, column) => text.padEnd(widths[column]))
        .join('  ')
        .trimEnd(),
    )
    .join('\n');
}

function cellText(cell: Cell): string {
  return typeof cell === 'number' ? cell.toLocaleString('en-US') : printable(String(cell ?? '-'));
}
