import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, fstatSync, openSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { spawnTethered } from './tethered.js';

// Long enough for crash recovery of a large database.
const START_TIMEOUT_MS = 300_000;
// Neither server obeys SIGTERM while it cannot write to its disk, and both recover from being killed.
const STOP_TIMEOUT_MS = 20_000;

export interface ServerPlan {
  name: string;
  dir: string;
  command: string;
  args: string[];
  url: string;
  port: number;
  password: string;
  /** Ends the wait for a start. */
  signal?: AbortSignal;
  /** Runs before each start. */
  prepare?(): void;
  /** Rejects until the server answers to its password. */
  probe(): Promise<unknown>;
}

/** A server process on loopback that belongs to this process, and can be started again on the same data. */
export class PrivateServer {
  readonly url: string;
  readonly port: number;
  readonly password: string;
  readonly logFile: string;
  private child!: ChildProcess;

  constructor(private readonly plan: ServerPlan) {
    this.url = plan.url;
    this.port = plan.port;
    this.password = plan.password;
    this.logFile = join(plan.dir, 'server.log');
  }

  get pid(): number {
    return this.child.pid!;
  }

  get running(): boolean {
    return this.child?.exitCode === null && this.child.signalCode === null;
  }

  /** Resolves when the current process ends, for whatever reason. */
  async ended(): Promise<void> {
    if (this.running) await once(this.child, 'exit');
  }

  async start(): Promise<this> {
    const { name, command, args, dir } = this.plan;
    this.plan.prepare?.();
    const log = openSync(this.logFile, 'a', 0o600);
    const logStart = fstatSync(log).size;
    this.child = spawnTethered(command, args, { cwd: dir, stdout: log, stderr: log });
    closeSync(log);
    try {
      await this.untilItAnswers();
      return this;
    } catch (cause) {
      await this.kill();
      const lastLines = readFileSync(this.logFile)
        .subarray(logStart)
        .toString()
        .trim()
        .split('\n')
        .slice(-12);
      const reason = (cause as Error).message.trim();
      throw new Error(`${name} did not start: ${reason}\nFrom ${this.logFile}:\n${lastLines.join('\n')}`, {
        cause,
      });
    }
  }

  async restart(): Promise<void> {
    await this.kill();
    await this.start();
  }

  async stop(): Promise<void> {
    this.child.kill('SIGTERM');
    this.thaw();
    const deadline = setTimeout(() => this.child.kill('SIGKILL'), STOP_TIMEOUT_MS);
    await this.ended();
    clearTimeout(deadline);
  }

  async kill(): Promise<void> {
    this.child.kill('SIGKILL');
    await this.ended();
  }

  freeze(): void {
    this.child.kill('SIGSTOP');
  }

  thaw(): void {
    this.child.kill('SIGCONT');
  }

  private async untilItAnswers(): Promise<void> {
    const deadline = Date.now() + START_TIMEOUT_MS;
    for (let pause = 10; ; pause = Math.min(pause * 1.5, 100)) {
      await sleep(pause, undefined, { signal: this.plan.signal });
      if (!this.running)
        throw new Error(`it ended with ${this.child.signalCode ?? `code ${this.child.exitCode}`}.`);
      try {
        await this.plan.probe();
        return;
      } catch (error) {
        if (Date.now() > deadline) throw error;
      }
    }
  }
}
