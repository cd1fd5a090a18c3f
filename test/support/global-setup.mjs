import { createJiti } from 'jiti';

/** Starts the MySQL that test files share, each with a database of its own. */
export default async function () {
  // Jest does not map `./x.js` to `./x.ts` outside test files.
  const { startTestMysql } = await createJiti(import.meta.url).import('./servers.ts');
  globalThis.sharedMysql = await startTestMysql();
  process.env.TEST_MYSQL_URL = globalThis.sharedMysql.url;
}
