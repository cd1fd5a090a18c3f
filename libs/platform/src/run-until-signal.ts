import { Logger } from '@nestjs/common';
import { collectAllGarbage, limitGarbage } from './garbage.js';

export interface RunningApp {
  close(): Promise<void>;
}

/** Past the processor's drain of 20 s, and within a container's grace period of 30 s. */
const STOP_LIMIT_MS = 27_000;
/** What was waiting for this process goes first. */
const AFTER_FIRST_WORK_MS = 250;

/**
 * Gives this process to one app. Nest's own shutdown hooks are not used, since on a signal they destroy
 * the modules before the server has drained. `load` loads the app's code, and gives the function that starts it.
 */
export async function runUntilSignal(
  load: () => () => Promise<RunningApp>,
  onStarted?: () => void,
): Promise<void> {
  const logger = new Logger('Process');
  // The listeners stay, because Ctrl-C under `up` arrives twice: from the terminal and from the parent.
  const signalled = new Promise<string>((resolve) => process.on('SIGTERM', resolve).on('SIGINT', resolve));
  let app: RunningApp;
  try {
    const start = load();
    limitGarbage();
    app = await start();
    onStarted?.();
  } catch (error) {
    process.stderr.write(`${(error as Error).message}\n`);
    process.exit(1);
  }
  // The limit on the heap's growth holds only from the next full collection. Without one, the first burst would take
  // 70 MB more.
  setTimeout(collectAllGarbage, AFTER_FIRST_WORK_MS).unref();
  // Node would print the error with all its properties, a failed statement's values among them.
  process.on('uncaughtException', (error) => {
    logger.fatal('The process crashed', { error });
    process.exit(1);
  });
  logger.log('Stopping', { signal: await signalled });
  setTimeout(() => {
    logger.error('The stop took too long');
    process.exit(1);
  }, STOP_LIMIT_MS);
  await app.close();
  process.exit(0);
}
