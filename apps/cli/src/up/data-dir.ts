import { createHash, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from 'node:fs';
import { createServer } from 'node:net';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { Environment, Settings } from '#platform/settings';
import { makeOwnerOnlyFolder, writeOwnerOnlyFile } from '../servers/owner-only.js';

/** What `up` keeps from one start to the next. The other commands find a running `up` by it. */
export interface UpState {
  redisPassword: string;
  mysqlPassword: string;
  secretsKey: string;
  simulatorSecret: string;
  redisPort?: number;
  mysqlPort?: number;
  /** A stored payment's `redirect_url` holds the port of its simulator. */
  stripePort?: number;
  paypalPort?: number;
  /** While it runs: its address, and the settings that it made up for its apps. */
  running?: Environment;
}

const STATE_FILE = 'up.json';

export class DataDir {
  readonly path: string;

  constructor(settings: Settings) {
    // No shell has expanded a ~ that stands in .env.
    this.path = resolve(settings.text('DATA_DIR')?.replace(/^~(?=\/|$)/, homedir) ?? '.paybelt');
  }

  file(name: string): string {
    return join(this.path, name);
  }

  readState(): UpState | undefined {
    const file = this.file(STATE_FILE);
    return existsSync(file) ? (JSON.parse(readFileSync(file, 'utf8')) as UpState) : undefined;
  }

  writeState(state: UpState): Promise<void> {
    return writeOwnerOnlyFile(this.file(STATE_FILE), JSON.stringify(state, null, 2));
  }

  /** Takes the folder for this process, creating it if need be. */
  async open(): Promise<UpState> {
    try {
      this.refuseForeignFolder();
      await makeOwnerOnlyFolder(this.path);
      await this.lock();
      const state = { ...(this.readState() ?? newState()), running: undefined };
      await this.writeState(state);
      return state;
    } catch (cause) {
      throw new Error(`DATA_DIR ${this.path} cannot be used: ${(cause as Error).message}`, { cause });
    }
  }

  /** Closing a folder such as /tmp or /var/lib to its other users would break them. */
  private refuseForeignFolder(): void {
    if (!existsSync(this.path) || existsSync(this.file(STATE_FILE))) return;
    const names = readdirSync(this.path).filter((name) => name !== 'lost+found');
    if (names.length > 0 && (statSync(this.path).mode & 0o077) !== 0) {
      throw new Error('it holds other files, and other users can enter it. Name a new or empty folder.');
    }
  }

  /** Two servers on one set of files would corrupt them. The kernel frees a socket's name however we end. */
  private async lock(): Promise<void> {
    const hash = createHash('sha256').update(realpathSync(this.path)).digest();
    // Only Linux has sockets without a file. Elsewhere, a port stands for the folder.
    const address =
      process.platform === 'linux'
        ? { path: `\0paybelt-${hash.toString('hex')}` }
        : { host: '127.0.0.1', port: 32_000 + (hash.readUInt16BE() % 10_000) };
    const lock = createServer((socket) => socket.destroy());
    await once(lock.listen(address).unref(), 'listening').catch((cause: NodeJS.ErrnoException) => {
      throw cause.code === 'EADDRINUSE' ? new Error('another `paybelt up` is running on it.') : cause;
    });
  }
}

function newState(): UpState {
  const secret = (bytes: number): string => randomBytes(bytes).toString('hex');
  return {
    redisPassword: secret(24),
    mysqlPassword: secret(24),
    secretsKey: secret(32),
    simulatorSecret: `whsec_${secret(24)}`,
  };
}
