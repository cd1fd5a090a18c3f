import { copyFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { createConnection, type RowDataPacket } from 'mysql2/promise';
import { mysqlOptions } from '#platform';
import { migrateDatabase } from '../../support/apps.js';
import { makeCertificate } from '../../support/certificates.js';
import { openDatabase } from '../../support/database.js';
import { type PrivateMysql, startTestMysql } from '../../support/servers.js';
import { makeTempFolder, removeFolder } from '../../support/temp-folder.js';

const folder = makeTempFolder('mysql-urls');
const forAddress = makeCertificate(folder, 'IP:127.0.0.1');
const forName = makeCertificate(folder, 'DNS:localhost');
const [servedCertificate, servedKey] = ['served.crt', 'served.key'].map((name) => join(folder, name));
let mysql: PrivateMysql;

function install({ certificate, key }: typeof forName) {
  copyFileSync(certificate, servedCertificate);
  copyFileSync(key, servedKey);
}

beforeAll(async () => {
  install(forAddress);
  const args = [
    `--ssl-cert=${servedCertificate}`,
    `--ssl-key=${servedKey}`,
    `--ssl-ca=${forName.certificate}`,
  ];
  mysql = await startTestMysql({ args });
}, 180_000);
afterAll(async () => {
  await mysql.stop();
  removeFolder(folder);
});

async function isEncrypted(url: string) {
  const connection = await createConnection(mysqlOptions(url));
  const [[{ Value }]] = await connection.query<RowDataPacket[]>("SHOW STATUS LIKE 'Ssl_cipher'");
  await connection.end();
  return Value !== '';
}

const ca = `ca=${forAddress.certificate}`;

it.each([
  ['charset=utf8mb4', false],
  ['ssl-mode=DISABLED', false],
  ['ssl-mode=REQUIRED', true],
  ['sslMode=required', true],
  ['ssl=insecure', true],
  ['sslaccept=accept_invalid_certs', true],
  ['ssl={"rejectUnauthorized": false}', true],
  ['CA', true],
  ['sslaccept=strict&CA', true],
  ['ssl={"rejectUnauthorized":true}&CA', true],
  ['ssl-mode=VERIFY_IDENTITY&ssl-CA', true],
])('connects with ?%s', async (query, encrypted) => {
  expect(await isEncrypted(`${mysql.url}?${query.replace('CA', ca)}`)).toBe(encrypted);
});

it.each(['ssl=true', 'sslaccept=strict', 'ssl={"rejectUnauthorized":true}', 'ssl-mode=VERIFY_CA'])(
  'refuses an unknown authority with ?%s',
  (query) => expect(isEncrypted(`${mysql.url}?${query}`)).rejects.toThrow(/self.signed|unable to verify/),
);

it.each([
  ['ssl-mod=REQUIRED', 'unknown parameter "ssl-mod"'],
  ['sslcert=ca.pem', 'unknown parameter "sslcert"'],
  ['ssl-mode=PREFERRED', 'needs ssl-mode to be one of DISABLED, REQUIRED'],
  ['ssl={"ca":"x"}', 'needs ssl to be one of'],
  ['ssl=false&sslaccept=strict', 'two ways that disagree'],
  ['ssl=true&ssl=false', 'gives ssl twice'],
  ['charset=latin1', 'needs charset to be utf8mb4'],
])('names what is wrong with ?%s', (query, message) => {
  expect(() => mysqlOptions(`${mysql.url}?${query}`)).toThrow(message);
});

it('shows a client certificate to a server that wants one', async () => {
  await openDatabase(mysql.url).query(`CREATE USER certified@'127.0.0.1' IDENTIFIED BY 'pw' REQUIRE X509`);
  await openDatabase(mysql.url).query(`GRANT SELECT ON web_payments.* TO certified@'127.0.0.1'`);
  const url = `mysql://certified:pw@127.0.0.1:${mysql.port}/web_payments?${ca}`;
  await expect(isEncrypted(url)).rejects.toThrow('Access denied');
  expect(await isEncrypted(`${url}&cert=${forName.certificate}&key=${forName.key}`)).toBe(true);
});

it('migrates through a Unix socket, into a database with a dot in its name', async () => {
  const { query } = openDatabase(mysql.url);
  await query(`CREATE USER shop@localhost IDENTIFIED BY 'pw'`);
  await query('GRANT ALL ON `shop.example`.* TO shop@localhost');
  const socket = join(dirname(mysql.logFile), 'data/mysql.sock');
  const env = { DATABASE_URL: `mysql://shop:pw@localhost/shop.example?socketPath=${socket}` };
  expect(await migrateDatabase(env)).not.toEqual([]);
  expect(await migrateDatabase(env)).toEqual([]);
  expect(await openDatabase(mysql.url).count('`shop.example`.payments')).toBe(0);
});

describe('with a certificate for localhost', () => {
  async function serve(certificate: typeof forName) {
    install(certificate);
    const { query } = openDatabase(mysql.url);
    await query('FLUSH SSL').catch(() => query('ALTER INSTANCE RELOAD TLS'));
  }
  beforeAll(() => serve(forName));
  afterAll(() => serve(forAddress));

  it('does not take it as one for an IP address', async () => {
    const url = `${mysql.url}?ca=${forName.certificate}`;
    await expect(isEncrypted(url)).rejects.toThrow('IP: 127.0.0.1 is not in');
    expect(await isEncrypted(`${url}&ssl-mode=VERIFY_CA`)).toBe(true);
    expect(await isEncrypted(url.replace('127.0.0.1', 'localhost'))).toBe(true);
  });
});
