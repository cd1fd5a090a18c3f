import { clearInterval, clearTimeout, setInterval, setTimeout } from 'node:timers';
import { Command, type Redis, type RedisOptions } from 'ioredis';
import { QueueUnavailableError, RedisRefusedError } from '../errors.js';
import { tlsOptionsFor } from './address-tls.js';
import type { Endpoint, RedisAddress } from './address.js';
import { createRedis } from './ioredis-client.js';

const WATCHDOG_TICK_MS = 250;
const TICKS_BETWEEN_PINGS = 8;
const AS_TEXT = { replyEncoding: 'utf8' } as const;
const AS_BYTES = { replyEncoding: null };
/** Failures to connect that waiting cannot fix, each with what to do about it. */
const REFUSALS: [pattern: RegExp, advice: string][] = [
  [/^(WRONGPASS|NOAUTH|NOPERM)|DB index is out of range/, ''],
  [
    /alert (certificate required|bad certificate|unknown ca|certificate unknown)/,
    ' It wants a client certificate that it trusts: add ?cert=FILE&key=FILE to the URL.',
  ],
  [/altnames/, ' Use the name on the certificate as the host, or add ?servername=NAME to the URL.'],
  [
    /self.signed certificate|unable to (verify the first|get local issuer) certificate/,
    ' Add ?ca=FILE to the URL, or ?ssl=insecure to encrypt without checking who answers.',
  ],
  [/certificate/i, ''],
];

export type Argument = string | number | Buffer;

/** An error reply. Unlike ioredis's own it does not carry the command's arguments, which hold payloads. */
export class RedisReplyError extends Error {
  override name = 'RedisReplyError';
  readonly code = this.message.split(' ', 1)[0];
}

/**
 * One socket, used until it fails and then thrown away. ioredis's reconnection stays off, because it
 * resends unanswered commands and sends queued ones long after their callers gave up.
 */
export class Connection {
  private unanswered = 0;
  private silentTicks = 0;
  private ticks = 0;
  private bytesRead = 0;

  private constructor(
    readonly redis: Redis,
    private readonly timeout: number,
  ) {
    const watchdog = setInterval(() => this.watch(), WATCHDOG_TICK_MS).unref();
    redis.once('end', () => clearInterval(watchdog));
  }

  static async open(address: RedisAddress, endpoint: Endpoint, timeout: number): Promise<Connection> {
    const redis = createRedis(ioredisOptions(address, endpoint, timeout));
    let failure: Error | undefined;
    redis.on('error', (error: Error) => (failure ??= error));
    const giveUp = setTimeout(() => disconnect(redis), timeout);
    try {
      await redis.connect();
      // Under TLS 1.3 the handshake ends before the server has judged the client's certificate.
      if (address.tls) await redis.ping().catch(rethrowUnlessReply);
      if (failure && adviceFor(failure.message) !== undefined) throw failure;
      return new Connection(redis, timeout);
    } catch (error) {
      disconnect(redis);
      const { message, code } = (failure ?? error) as NodeJS.ErrnoException;
      const advice = adviceFor(message);
      throw advice === undefined
        ? new QueueUnavailableError(`Redis cannot be reached: ${message || code}`)
        : new RedisRefusedError(
            `The connection to Redis was refused: ${message.trim()}${advice && '.'}${advice}`,
          );
    } finally {
      clearTimeout(giveUp);
    }
  }

  async send<Reply>(command: string, args: Argument[], binary = false): Promise<Reply> {
    this.unanswered++;
    try {
      return (await this.redis.sendCommand(new Command(command, args, binary ? AS_BYTES : AS_TEXT))) as Reply;
    } catch (error) {
      const { name, message } = error as Error;
      throw name === 'ReplyError'
        ? new RedisReplyError(message)
        : new QueueUnavailableError('The connection to Redis was lost before it answered');
    } finally {
      this.unanswered--;
    }
  }

  unref(): void {
    this.redis.stream.unref();
  }

  close(): void {
    disconnect(this.redis);
  }

  // Silence is counted in ticks, not by the clock, so that a blocked event loop is not taken for a dead server.
  private watch(): void {
    const { bytesRead } = this.redis.stream;
    this.silentTicks = this.unanswered > 0 && bytesRead === this.bytesRead ? this.silentTicks + 1 : 0;
    this.bytesRead = bytesRead;
    if (this.silentTicks * WATCHDOG_TICK_MS > this.timeout) this.close();
    else if (++this.ticks % TICKS_BETWEEN_PINGS === 0) this.send('ping', []).catch(() => this.close());
  }
}

function adviceFor(message: string): string | undefined {
  return REFUSALS.find(([pattern]) => pattern.test(message))?.[1];
}

function rethrowUnlessReply(error: Error): void {
  if (error.name !== 'ReplyError') throw error;
}

function disconnect(redis: Redis): void {
  // Disconnecting an ended client would arm a timer that keeps the process alive.
  if (redis.status === 'end') return;
  redis.disconnect();
  redis.stream?.destroy();
}

function ioredisOptions(address: RedisAddress, endpoint: Endpoint, timeout: number): RedisOptions {
  const { username, password, db, family, tls } = address;
  return {
    ...endpoint,
    username,
    password,
    db,
    family,
    tls: tls && tlsOptionsFor(endpoint.host, tls),
    protocol: 2,
    lazyConnect: true,
    connectTimeout: timeout,
    disconnectTimeout: 0,
    retryStrategy: null,
    enableReadyCheck: false,
    enableOfflineQueue: false,
    autoResendUnfulfilledCommands: false,
    disableClientInfo: true,
  };
}
