import { createConnection, type Socket } from 'node:net';
import { type ConnectionOptions, connect as connectTls } from 'node:tls';
import { AbstractConnector, Redis, type RedisOptions } from 'ioredis';

// ioredis opens its socket and announces each status on process.nextTick, which Jest's fake timers replace,
// so that it would never connect in such a test. Here both steps wait for a promise instead.

class SocketConnector extends AbstractConnector {
  private readonly options: RedisOptions;

  constructor(options: unknown) {
    super((options as RedisOptions).disconnectTimeout ?? 0);
    this.options = options as RedisOptions;
  }

  async connect(): Promise<Socket> {
    const { host, port = 6379, path, family, tls } = this.options;
    this.connecting = true;
    // From within a microtask, ioredis attaches its listeners before the socket can emit an error.
    await Promise.resolve();
    if (!this.connecting) throw new Error('Connection is closed.');
    const endpoint = path ? { path } : { host, port, family };
    const socket = tls
      ? connectTls({ ...endpoint, ...(tls as ConnectionOptions) })
      : createConnection(endpoint);
    socket.once('error', (error) => (this.firstError = error));
    return (this.stream = socket);
  }
}

export function createRedis(options: RedisOptions): Redis {
  const redis = new Redis({ ...options, Connector: SocketConnector });
  const setStatus = (status: Redis['status'], argument: unknown): void => {
    redis.status = status;
    void Promise.resolve().then(() => redis.emit(status, argument));
  };
  return Object.defineProperty(redis, 'setStatus', { value: setStatus });
}
