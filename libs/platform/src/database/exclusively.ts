import type { EntityManager } from 'typeorm';

/**
 * Runs `work` while no other connection to this database does so under that name. Resolves to false if another
 * still does after the wait. If `work` throws, `Database.run` releases the lock.
 */
export async function exclusively(
  manager: EntityManager,
  { name, waitSeconds = 0 }: { name: string; waitSeconds?: number },
  work: () => Promise<unknown>,
): Promise<boolean> {
  const lock = `CONCAT('paybelt-${name}:', LEFT(SHA2(DATABASE(), 256), 40))`;
  const [{ locked }] = await manager.query<{ locked: unknown }[]>(
    `SELECT GET_LOCK(${lock}, ${waitSeconds}) AS locked`,
  );
  if (Number(locked) !== 1) return false;
  await work();
  await manager.query(`DO RELEASE_LOCK(${lock})`);
  return true;
}
