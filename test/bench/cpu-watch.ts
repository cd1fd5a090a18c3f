import { cpuSeconds } from '../support/processes.js';

/** Starts counting. The function returned gives each process's CPU time since, in µs for each of `count` things. */
export function watchCpu(processes: Record<string, { pid: number }>) {
  const read = () => Object.values(processes).map(({ pid }) => cpuSeconds(pid));
  const before = read();
  return (count: number): Record<string, number> => {
    const spent = read().map((seconds, place) => ((seconds - before[place]) * 1e6) / count);
    return Object.fromEntries(Object.keys(processes).map((name, place) => [`${name} µs`, spent[place]]));
  };
}
