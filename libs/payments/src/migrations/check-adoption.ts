import type { QueryRunner } from 'typeorm';

/** For each column that can be adopted: the types that it may have, and which of its values would not fit. */
const COLUMNS: Record<string, { types: RegExp; misfit: string; limit: string }> = {
  payment_id: {
    types: /^\w*int\b/,
    misfit: 'payment_id > 9007199254740991',
    limit: 'a whole number of at most 15 digits',
  },
  payment_date: {
    types: /^(date|timestamp)/,
    misfit: 'MICROSECOND(payment_date) <> 0',
    limit: 'a time in whole seconds',
  },
  first_name: text('first_name', 50),
  last_name: text('last_name', 50),
  payment_mode: text('payment_mode', 255),
  payment_ref_no: text('payment_ref_no', 255),
  amount: {
    // A FLOAT without a scale shows only six digits, so what was meant to be stored is not known.
    types: /^(decimal|\w*int\b|\w*char|double|float\(\d+,\d+\))/,
    misfit: `CAST(amount AS CHAR) NOT RLIKE '^-?0*[0-9]{1,13}([.][0-9]{0,4}0*)?$'`,
    limit: 'a decimal with at most 13 digits before the point and 4 after',
  },
  currency: {
    types: /^(\w*char|\w*text|enum)/,
    misfit: `CAST(currency AS CHAR) NOT RLIKE '^([A-Za-z]{3})? *$'`,
    limit: 'a code of three letters',
  },
};

const OPTIONAL_COLUMN = 'currency';
const OUR_INDEXES = /^by_(id|key|status|reference|mode|provider_id)$/i;
const OF_PAYMENTS = `table_schema = DATABASE() AND table_name = 'payments'`;

interface ExistingColumn {
  name: string;
  type: string;
  extra: string;
}

/** Why an existing `payments` table that is not yet Paybelt's cannot be adopted exactly. It only reads. */
export async function checkAdoption(runner: QueryRunner): Promise<string[]> {
  const columns = await select<ExistingColumn>(
    runner,
    `SELECT LOWER(column_name) AS name, CAST(column_type AS CHAR) AS type, extra AS extra
     FROM information_schema.columns WHERE ${OF_PAYMENTS} ORDER BY ordinal_position`,
  );
  const has = (name: string): boolean => columns.some((column) => column.name === name);
  if (columns.length === 0 || (has('revision') && has('charge_started_at'))) return [];

  const missing = Object.keys(COLUMNS).filter((name) => name !== OPTIONAL_COLUMN && !has(name));
  const problems = [
    ...missing.map((name) => `has no column ${name}`),
    ...columns.flatMap((column) => columnProblem(column) ?? []),
    ...(await indexProblems(runner)),
    ...(await ruleProblems(runner)),
  ];
  if (problems.length === 0) problems.push(...(await valueProblems(runner, columns)));
  return problems.map((problem) => `the table payments ${problem}`);
}

function columnProblem({ name, type, extra }: ExistingColumn): string | undefined {
  if (!Object.hasOwn(COLUMNS, name)) return `has the column ${name}, which Paybelt would not fill`;
  if (/(virtual|stored) generated/i.test(extra)) return `computes its column ${name}`;
  if (COLUMNS[name].types.test(type)) return undefined;
  return `has ${name} as ${type}: convert it to ${COLUMNS[name].limit}`;
}

async function indexProblems(runner: QueryRunner): Promise<string[]> {
  const indexes = await select<{ name: string; columns: string; non_unique: unknown }>(
    runner,
    `SELECT index_name AS name, LOWER(GROUP_CONCAT(column_name)) AS columns, MAX(non_unique) AS non_unique
     FROM information_schema.statistics WHERE ${OF_PAYMENTS} GROUP BY index_name`,
  );
  const problems = indexes.flatMap(({ name, columns, non_unique }) => {
    if (OUR_INDEXES.test(name)) return `has an index with the name ${name}, which Paybelt needs`;
    const isHarmless = Number(non_unique) === 1 || columns === 'payment_id' || name === 'PRIMARY';
    return isHarmless ? [] : `has the unique index ${name}, which would refuse valid payments`;
  });
  const primary = indexes.find(({ name }) => name === 'PRIMARY');
  return primary?.columns === 'payment_id'
    ? problems
    : ['must have payment_id as its primary key', ...problems];
}

/** Constraints and triggers could refuse new payments, or change old ones while they are given their ids. */
async function ruleProblems(runner: QueryRunner): Promise<string[]> {
  const queries = [
    `SELECT CONCAT('has the ', LOWER(constraint_type), ' constraint ', constraint_name) AS problem
     FROM information_schema.table_constraints WHERE ${OF_PAYMENTS} AND constraint_type IN ('CHECK', 'FOREIGN KEY')`,
    `SELECT CONCAT('is the target of the foreign key ', constraint_name, ' of ', table_name) AS problem
     FROM information_schema.referential_constraints
     WHERE unique_constraint_schema = DATABASE() AND referenced_table_name = 'payments'`,
    `SELECT CONCAT('has the trigger ', trigger_name) AS problem
     FROM information_schema.triggers WHERE event_object_schema = DATABASE() AND event_object_table = 'payments'`,
    `SELECT DISTINCT 'is partitioned' AS problem
     FROM information_schema.partitions WHERE ${OF_PAYMENTS} AND partition_name IS NOT NULL`,
  ];
  const problems: string[] = [];
  for (const sql of queries) {
    for (const { problem } of await select<{ problem: string }>(runner, sql)) problems.push(problem);
  }
  return problems;
}

/** MySQL would round or cut some of these values without an error, even in strict mode. */
async function valueProblems(runner: QueryRunner, columns: ExistingColumn[]): Promise<string[]> {
  const firstMisfits = columns.map(
    ({ name }) => `MIN(IF(${COLUMNS[name].misfit}, payment_id, NULL)) AS ${name}`,
  );
  const [rows] = await select<Record<string, string | null>>(
    runner,
    `SELECT ${firstMisfits.join()} FROM payments`,
  );
  return columns
    .filter(({ name }) => rows[name] !== null)
    .map(({ name }) => `cannot hold every ${name}: that of row ${rows[name]} is not ${COLUMNS[name].limit}`);
}

function text(name: string, length: number): (typeof COLUMNS)[string] {
  return {
    types: /^(\w*char|\w*text|enum|\w*int\b|decimal)/,
    misfit: `CHAR_LENGTH(${name}) > ${length}`,
    limit: `text of at most ${length} characters`,
  };
}

async function select<Row>(runner: QueryRunner, sql: string): Promise<Row[]> {
  return (await runner.query(sql)) as Row[];
}
