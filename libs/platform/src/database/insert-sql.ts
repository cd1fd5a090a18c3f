import { getMetadataArgsStorage, type ValueTransformer } from 'typeorm';
import { type SqlValue, sqlValue } from './sql-value.js';

/** A transformer that can also write its value as SQL directly, where the usual way was measured to be slow. */
export interface SqlTransformer<Value> extends ValueTransformer {
  toSql(value: Value): string;
}

interface ColumnWriter {
  property: string;
  name: string;
  defaultValue: unknown;
  toSql(value: unknown): string;
}

interface TableWriter {
  name: string;
  columns: ColumnWriter[];
}

type EntityClass<Row> = new () => Row;

const tables = new Map<EntityClass<object>, TableWriter>();

/**
 * One INSERT for many rows, with the columns that the entity declares. It is for hot paths, where TypeORM's
 * own builder costs more than MySQL does. A column that has its default in every row is left out, because
 * MySQL takes as long to parse a NULL as any other value. `expressions` gives columns as SQL.
 */
export function insertSql<Row extends object>(
  entity: EntityClass<Row>,
  rows: readonly Partial<Row>[],
  expressions: { [Property in keyof Row]?: (index: number) => string } = {},
): string {
  const table = tableOf(entity);
  const names: string[] = [];
  const tuples = rows.map(() => '');
  for (const column of table.columns) {
    const expression = expressions[column.property as keyof Row];
    if (!expression && !isNeeded(column, rows)) continue;
    const separator = names.length === 0 ? '(' : ',';
    names.push(column.name);
    let lastValue: unknown;
    let sql = `${separator}DEFAULT`;
    for (let index = 0; index < rows.length; index++) {
      const value = rows[index][column.property as keyof Row];
      if (expression) sql = separator + expression(index);
      else if (value !== lastValue) sql = separator + column.toSql((lastValue = value));
      tuples[index] += sql;
    }
  }
  return `INSERT INTO ${table.name} (${names.join()}) VALUES ${tuples.join('),')})`;
}

/** A property's value as an SQL literal, converted as its column declares. */
export function columnSql<Row extends object, Property extends keyof Row>(
  entity: EntityClass<Row>,
  property: Property,
  value: Row[Property],
): string {
  return tableOf(entity)
    .columns.find((column) => column.property === property)!
    .toSql(value);
}

function isNeeded({ property, defaultValue }: ColumnWriter, rows: readonly object[]): boolean {
  for (const row of rows) {
    const value = (row as Record<string, unknown>)[property];
    if (value !== undefined && value !== defaultValue) return true;
  }
  return false;
}

function tableOf(entity: EntityClass<object>): TableWriter {
  let table = tables.get(entity);
  if (table) return table;
  const declared = getMetadataArgsStorage();
  const columns = declared.filterColumns(entity).map(({ propertyName, options }): ColumnWriter => {
    const transformer = options.transformer as Partial<SqlTransformer<unknown>> | undefined;
    const convert = options.type === 'simple-json' ? JSON.stringify : transformer?.to;
    return {
      property: propertyName,
      name: `\`${options.name ?? propertyName}\``,
      defaultValue: options.default ?? null,
      toSql(value) {
        if (value === undefined) return 'DEFAULT';
        if (value === null) return 'NULL';
        return transformer?.toSql?.(value) ?? sqlValue((convert ? convert(value) : value) as SqlValue);
      },
    };
  });
  table = { name: declared.filterTables(entity)[0].name!, columns };
  tables.set(entity, table);
  return table;
}
