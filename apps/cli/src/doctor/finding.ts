export interface Finding {
  level: 'ok' | 'advice' | 'warning' | 'failure';
  server: string;
  message: string;
}

/** What is wrong with one server, and how to fix it. A check that passed leaves `false`. */
interface Faults {
  failures: (string | false)[];
  warnings: (string | false)[];
}

export function findingsOf(server: string, { failures, warnings }: Faults, whenWell: string): Finding[] {
  const at = (level: Finding['level'], messages: (string | false)[]): Finding[] =>
    messages.filter((message) => message !== false).map((message) => ({ level, server, message }));
  const faults = [...at('failure', failures), ...at('warning', warnings)];
  return faults.length > 0 ? faults : at('ok', [whenWell]);
}
