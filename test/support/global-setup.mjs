import { createJiti } from 'jiti';

// No test crashes this server, and hundreds of runs of the migrations need not wait for the disk.
const args = [
  '--innodb-file-per-table=OFF',
  '--innodb-flush-method=nosync',
  '--innodb-doublewrite=OFF',
  '--loose-debug-no-sync',
];

/** Starts the MySQL that test files share, each with a database of its own. */
export default async function () {
  // Jest does not map `./x.js` to `./x.ts` outside test files.
  const { startTestMysql } = await createJiti(import.meta.url).import('./servers.ts');
  globalThis.sharedMysql = await startTestMysql({ args });
  process.env.TEST_MYSQL_URL = globalThis.sharedMysql.url;
}
