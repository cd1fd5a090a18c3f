export default async function () {
  await globalThis.sharedMysql.stop();
}
