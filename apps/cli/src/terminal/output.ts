export interface OutputOptions {
  json?: boolean;
}

export const EXIT = { problem: 1, usage: 2, unreachable: 3 } as const;

/** A failure whose exit code is not the usual one. */
export class CommandError extends Error {
  constructor(
    message: string,
    readonly exitCode: number,
  ) {
    super(message);
  }
}

/** A command's result, and nothing else, goes to standard output. */
export function print({ json }: OutputOptions, data: unknown, lines: () => string[]): void {
  console.log(json ? JSON.stringify(data, null, 2) : lines().join('\n'));
}
