import { loadSettings, SettingError } from '#platform/settings';
import { isPortFree } from '../servers/free-port.js';
import { MYSQL, REDIS, requirePrograms } from '../servers/system-packages.js';
import { DataDir } from './data-dir.js';
import { planUp } from './plan.js';
import { Stack } from './stack.js';

/** Refuses what it can before anything is started. */
export async function up({ install = false }: { install?: boolean }): Promise<void> {
  const settings = loadSettings();
  const plan = planUp(settings);
  const dataDir = new DataDir(settings);
  // Programs are looked up through the environment, like PATH, and this one may stand in .env.
  process.env.SERVER_BINARIES = settings.text('SERVER_BINARIES') ?? '';
  const programs = [...(plan.privateRedis ? [REDIS] : []), ...(plan.privateMysql ? [MYSQL] : [])];
  requirePrograms(programs, { install });
  const state = await dataDir.open();
  if (!(await isPortFree(plan.port, plan.host))) {
    throw new SettingError('PORT', `${plan.port} is taken or not allowed; choose another, as in PORT=8081`);
  }
  await new Stack(settings, plan, dataDir, state).run();
}
