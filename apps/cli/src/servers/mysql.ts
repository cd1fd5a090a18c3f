import { execFile } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rename, rm } from 'node:fs/promises';
import { join, resolve } from 'node:path';
import { promisify } from 'node:util';
import { createConnection } from 'mysql2/promise';
import { requireBinary } from './binaries.js';
import { freePort } from './free-port.js';
import { makeOwnerOnlyFolder, writeOwnerOnlyFile } from './owner-only.js';
import { PrivateServer } from './private-server.js';

export const MYSQL_SERVER_NAMES = ['mariadbd', 'mysqld'];

const run = promisify(execFile);

export interface MysqlOptions {
  dir: string;
  port?: number;
  password?: string;
  args?: string[];
  /** Ends the wait for a start. */
  signal?: AbortSignal;
}

export type PrivateMysql = PrivateServer;

export async function startMysql(options: MysqlOptions): Promise<PrivateMysql> {
  const dir = resolve(options.dir);
  const port = options.port ?? (await freePort());
  const password = options.password ?? randomBytes(24).toString('hex');
  const url = `mysql://paybelt:${password}@127.0.0.1:${port}/web_payments`;
  const command = requireBinary(...MYSQL_SERVER_NAMES);

  await makeOwnerOnlyFolder(join(dir, 'tmp'));
  await makeOwnerOnlyFolder(dir);
  if (!existsSync(join(dir, 'data'))) await initialize(command, dir);
  await writeOwnerOnlyFile(join(dir, 'init.sql'), accountAndDatabase(password));
  await writeOwnerOnlyFile(clientFileIn(dir), clientOptions(port, password));

  return new PrivateServer({
    name: 'MySQL',
    dir,
    command,
    args: [
      '--no-defaults',
      ...userArgs(),
      `--datadir=${join(dir, 'data')}`,
      `--tmpdir=${join(dir, 'tmp')}`,
      `--init-file=${join(dir, 'init.sql')}`,
      '--bind-address=127.0.0.1',
      `--port=${port}`,
      // Relative to the data folder, because a socket's path may have only about 100 bytes.
      '--socket=mysql.sock',
      '--pid-file=mysql.pid',
      '--loose-mysqlx=OFF',
      '--skip-name-resolve',
      '--skip-log-bin',
      '--character-set-server=utf8mb4',
      // A 25 MB webhook travels as hex, at twice its size.
      '--max-allowed-packet=128M',
      '--max-connections=500',
      '--innodb-buffer-pool-size=512M',
      '--innodb-flush-log-at-trx-commit=1',
      ...(options.args ?? []),
    ],
    url,
    port,
    password,
    signal: options.signal,
    // Without TLS, MySQL 8 has the client fetch its public key, which no one can swap on loopback.
    probe: async () => (await createConnection({ uri: url, allowPublicKeyRetrieval: true })).end(),
  }).start();
}

/** For the client's --defaults-file, which keeps the password off the screen and the command line. */
export function clientFileIn(dir: string): string {
  return join(dir, 'client.cnf');
}

/** Builds the data folder under another name, so that an interrupted first start leaves no half of one. */
async function initialize(server: string, dir: string): Promise<void> {
  const draft = join(dir, 'data.new');
  await rm(draft, { recursive: true, force: true });
  const { stdout: version } = await run(server, ['--no-defaults', '--version']);
  // Neither way leaves an account without a password. MariaDB's script splits paths at spaces, hence the relative one.
  const options = { cwd: dir, env: { ...process.env, TMPDIR: join(dir, 'tmp') } };
  if (version.includes('MariaDB')) {
    const installer = requireBinary('mariadb-install-db', 'mysql_install_db');
    await run(
      installer,
      ['--no-defaults', '--datadir=./data.new', '--skip-test-db', '--skip-name-resolve'],
      options,
    );
  } else {
    await run(server, ['--no-defaults', ...userArgs(), '--initialize', `--datadir=${draft}`], options);
  }
  await rename(draft, join(dir, 'data'));
}

function userArgs(): string[] {
  return process.getuid?.() === 0 ? ['--user=root'] : [];
}

function accountAndDatabase(password: string): string {
  const account = `'paybelt'@'127.0.0.1'`;
  return [
    'CREATE DATABASE IF NOT EXISTS web_payments;',
    `CREATE USER IF NOT EXISTS ${account} IDENTIFIED BY '${password}';`,
    `ALTER USER ${account} IDENTIFIED BY '${password}';`,
    `GRANT ALL ON *.* TO ${account} WITH GRANT OPTION;`,
    '',
  ].join('\n');
}

function clientOptions(port: number, password: string): string {
  const login = ['[client]', 'host=127.0.0.1', `port=${port}`, 'user=paybelt', `password=${password}`];
  const shell = ['[mysql]', 'database=web_payments', 'default-character-set=utf8mb4', 'binary-as-hex'];
  return [...login, ...shell, ''].join('\n');
}
