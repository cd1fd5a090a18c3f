import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

/** Runs one command of a container engine, and gives its output. */
export type Engine = (...args: string[]) => Promise<string>;

function engineOf(commandLine: string): Engine {
  const [command, ...options] = commandLine.split(' ');
  return async (...args) => {
    const { stdout } = await promisify(execFile)(command, [...options, ...args], { maxBuffer: 2 ** 26 });
    return stdout.trim();
  };
}

/** `CONTAINER_ENGINE`, which may have options, or else the first of Docker and Podman that works. */
export async function findEngine(): Promise<Engine> {
  const { CONTAINER_ENGINE } = process.env;
  for (const engine of (CONTAINER_ENGINE ? [CONTAINER_ENGINE] : ['docker', 'podman']).map(engineOf)) {
    if (await engine('info').catch(() => undefined)) return engine;
  }
  throw new Error('No container engine answers: start Docker, install Podman, or set CONTAINER_ENGINE');
}

/** The options of `run` that lock a container down as its service in the Compose file does. */
export function lockDownOptions(service: Record<string, any>): string[] {
  return [
    ...(service.init ? ['--init'] : []),
    ...(service.read_only ? ['--read-only'] : []),
    ...service.cap_drop.flatMap((capability: string) => ['--cap-drop', capability]),
    ...(service.volumes ?? []).flatMap((volume: string) => ['--volume', volume]),
    ...['--stop-timeout', String(parseInt(service.stop_grace_period ?? '10'))],
  ];
}
