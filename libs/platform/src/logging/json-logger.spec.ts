import { QueryFailedError } from 'typeorm';
import { Settings } from '../settings.js';
import { JsonLogger } from './json-logger.js';

function logged(write: (logger: JsonLogger) => void, LOG_LEVEL?: string) {
  const lines: string[] = [];
  write(new JsonLogger(new Settings({ LOG_LEVEL }), (line) => lines.push(line)));
  return lines;
}

function thrownBy(work: () => unknown): Error {
  try {
    work();
  } catch (error) {
    return error as Error;
  }
  throw new Error('Nothing was thrown');
}

it('writes one JSON object a line', () => {
  const [line] = logged((logger) => logger.warn('Two\nlines', { payment_id: 'pay_1', rows: 5n }, 'Store'));
  expect(line.indexOf('\n')).toBe(line.length - 1);
  expect(JSON.parse(line)).toEqual({
    time: expect.stringMatching(/Z$/),
    level: 'warn',
    context: 'Store',
    message: 'Two\nlines',
    payment_id: 'pay_1',
    rows: '5',
  });
});

it.each([
  [undefined, 2],
  ['DEBUG', 3],
  ['error', 1],
  ['silent', 0],
])('at the level %s writes %i lines of three', (level, count) => {
  const lines = logged((logger) => [logger.debug('a'), logger.log('b'), logger.error('c')], level);
  expect(lines).toHaveLength(count);
});

const driverError = Object.assign(new Error("Duplicate entry 'Hidalgo'"), { code: 'ER_DUP_ENTRY' });
const sqlError = new QueryFailedError("INSERT INTO payments VALUES ('Hidalgo')", ['Hidalgo'], driverError);

it.each<[string, (logger: JsonLogger) => void]>([
  ['a SQL error as a field', (logger) => logger.error('Failed', { error: sqlError })],
  ['a SQL error as the message', (logger) => logger.error(sqlError)],
  ['a message with its stack', (logger) => logger.error(sqlError.message, sqlError.stack, 'Library')],
  ['a cause', (logger) => logger.error('Failed', new TypeError('Outer', { cause: sqlError }))],
  ['a JSON error', (logger) => logger.error(thrownBy(() => JSON.parse('Hidalgo')))],
  ["an error of Node's", (logger) => logger.error(thrownBy(() => Buffer.alloc('Hidalgo' as never)))],
  ['a thrown payload', (logger) => logger.error({ name: 'Hidalgo' })],
  ['a name deep in a field', (logger) => logger.log('Row', { rows: [{ last_name: 'Hidalgo' }] })],
  ['the password of a URL', (logger) => logger.warn('No answer from redis://app:Hidalgo@cache:6379')],
])('keeps private data out of %s', (_, write) => {
  const lines = logged(write);
  expect(lines).toHaveLength(1);
  expect(lines[0]).not.toContain('Hidalgo');
});

it("keeps an error's class, code and place", () => {
  const [line] = logged((logger) => logger.error('Failed', { error: sqlError }));
  expect(JSON.parse(line).error).toMatchObject({
    name: 'QueryFailedError',
    code: 'ER_DUP_ENTRY',
    at: expect.arrayContaining([expect.stringContaining('json-logger.spec.ts')]),
  });
});
