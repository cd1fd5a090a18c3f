import { Worker as Thread } from 'node:worker_threads';
import { certificateNamesFor } from './address-tls.js';
import type { Endpoint, RedisAddress } from './address.js';
import type { Shard } from './keys.js';
import type { Holder } from './leases.js';
import { script } from './script.js';

// Moves the deadline of a lease that still exists, and ends the doubt about it.
const EXTEND = script(
  ['allow-oom'],
  String.raw`
local lease, clock = redis.call('HGET', KEYS[1], ARGV[1]), redis.call('TIME')
local deadline = clock[1] * 1000 + math.floor(clock[2] / 1000) + ARGV[2]
if lease then redis.call('HSET', KEYS[1], ARGV[1], deadline .. lease:match(' %S* %S+') .. ' 0') end
`,
);

// The thread's program is text, so that it needs no file of its own in any build or bundle.
const PROGRAM = `
const { parentPort, workerData: { times, tickMs, lease } } = require('node:worker_threads');
const renewals = new Map();
parentPort.on('message', (renewal) => renewals.set(renewal.key, renewal));

function connect({ endpoint, tls }) {
  const net = require('node:net');
  if (!tls) return net.connect(endpoint);
  const { connect, checkServerIdentity } = require('node:tls');
  return connect({
    ...endpoint,
    ...tls.options,
    servername: tls.names.find((name) => !net.isIP(name)),
    checkServerIdentity(_, certificate) {
      const mismatches = tls.names.map((name) => checkServerIdentity(name, certificate));
      return mismatches.includes(undefined) ? undefined : mismatches[0];
    },
  });
}

function renew(renewal) {
  const socket = connect(renewal).setTimeout(lease, () => socket.destroy());
  socket.on('error', () => undefined).resume().write(renewal.commands);
}

let [lastTick, lastTickSeenAt, renewedAt] = [times[0], performance.now(), -Infinity];
setInterval(() => {
  const [[tick, coveredUntil], now] = [times, performance.now()];
  if (tick !== lastTick) [lastTick, lastTickSeenAt] = [tick, now];
  const blockedMs = now - lastTickSeenAt;
  if (blockedMs < lease / 3 || tick + blockedMs > coveredUntil || now - renewedAt < lease / 3) return;
  renewedAt = now;
  renewals.forEach(renew);
}, tickMs);
`;

/** Renews a holder's leases from outside the main thread, for as long as that does not tick. It connects only then. */
export class LeaseThread {
  /** The main thread's last tick, and until when a block is covered. Both are by its `performance.now()`. */
  readonly times = new Float64Array(new SharedArrayBuffer(16));
  private readonly thread: Thread;

  constructor(
    private readonly address: RedisAddress,
    private readonly holder: Holder,
    tickMs: number,
    onError: (error: Error) => void,
  ) {
    const workerData = { times: this.times, tickMs, lease: holder.lease };
    // Without the process's flags and environment, the thread loads none of the application's preloaded modules.
    this.thread = new Thread(PROGRAM, { eval: true, workerData, execArgv: [], env: {} });
    this.thread.on('error', onError).unref();
  }

  /** Says on which server the lease for a shard lies. */
  locate(shard: Shard, { host, port, path }: Endpoint): void {
    const { username, password, db, family, tls } = this.address;
    const key = shard.key('holders');
    const commands = [
      ...(username || password ? [['auth', username || 'default', password ?? '']] : []),
      ...(db === 0 ? [] : [['select', db]]),
      ['eval', EXTEND.source, 1, key, this.holder.consumer, this.holder.lease],
      ['quit'],
    ];
    this.thread.postMessage({
      key,
      endpoint: path ? { path } : { host, port, family },
      tls: tls && {
        options: { ...tls.files, rejectUnauthorized: tls.checksCertificate },
        names: certificateNamesFor(host, tls),
      },
      commands: commands.map(encodeCommand).join(''),
    });
  }

  close(): void {
    void this.thread.terminate();
  }
}

function encodeCommand(words: (string | number)[]): string {
  const parts = words.map((word) => `$${Buffer.byteLength(String(word))}\r\n${word}\r\n`);
  return `*${words.length}\r\n${parts.join('')}`;
}
