import { readFileSync } from 'node:fs';

function status(pid: number, field: string): string | undefined {
  try {
    return readFileSync(`/proc/${pid}/status`, 'utf8').match(new RegExp(`^${field}:\\s*(\\S+)`, 'm'))?.[1];
  } catch {
    return undefined;
  }
}

/** False also for a process that has ended but was not yet reaped. */
export function isAlive(pid: number): boolean {
  return (status(pid, 'State') ?? 'Z') !== 'Z';
}

export function childrenOf(pid: number): number[] {
  return readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number);
}

export function residentMemoryMb(pid: number): number {
  return Number(status(pid, 'VmRSS')) / 1024;
}

/** The most memory that the process has had resident since it started. */
export function peakMemoryMb(pid: number): number {
  return Number(status(pid, 'VmHWM')) / 1024;
}

/** User and system time so far, of all threads. */
export function cpuSeconds(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ');
  return (Number(fields[11]) + Number(fields[12])) / 100;
}
