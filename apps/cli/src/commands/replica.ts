import { runUntilSignal } from '#platform';

interface ReplicaOptions {
  keyless?: boolean;
  onStarted?: () => void;
}

export function runGateway({ keyless, onStarted }: ReplicaOptions = {}): Promise<void> {
  return runUntilSignal(async () => {
    const { startGateway } = await import('../../../gateway/src/start.js');
    const app = await startGateway({ keyless });
    onStarted?.();
    return app;
  });
}

export function runProcessor({ onStarted }: ReplicaOptions = {}): Promise<void> {
  return runUntilSignal(async () => {
    const { startProcessor } = await import('../../../processor/src/start.js');
    const app = await startProcessor({});
    onStarted?.();
    return app;
  });
}
