import { createRequire } from 'node:module';
import type * as Platform from '#platform';
import type * as Gateway from '../../../gateway/src/start.js';
import type * as Processor from '../../../processor/src/start.js';

// An app is over 2,000 files. `import` takes four trips through the thread pool for each ES module, and `require` none.
const load = createRequire(import.meta.url);
const { runUntilSignal } = load('#platform') as typeof Platform;

interface ReplicaOptions {
  keyless?: boolean;
  onStarted?: () => void;
}

export function runGateway({ keyless, onStarted }: ReplicaOptions = {}): Promise<void> {
  return runUntilSignal(() => {
    const { startGateway } = load('../../../gateway/src/start.js') as typeof Gateway;
    return () => startGateway({ keyless });
  }, onStarted);
}

export function runProcessor({ onStarted }: ReplicaOptions = {}): Promise<void> {
  return runUntilSignal(() => {
    const { startProcessor } = load('../../../processor/src/start.js') as typeof Processor;
    return () => startProcessor({});
  }, onStarted);
}
