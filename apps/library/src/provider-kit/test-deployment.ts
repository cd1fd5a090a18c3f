import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { type DynamicModule, type INestMicroservice, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { AsyncMicroserviceOptions } from '@nestjs/microservices';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { PaymentAdapter, type PaymentProvider } from '#payments';
import type { PaybeltOptions } from '#platform';
import { GatewayModule } from '../../../gateway/src/gateway.module.js';
import { createGatewayAdapter } from '../../../gateway/src/http/adapter.js';
import { ProcessorModule } from '../../../processor/src/processor.module.js';
import { PROCESSOR_TRANSPORT } from '../../../processor/src/transport.module.js';
import { migrate } from '../migrate.js';

export interface ServerUrls {
  REDIS_URL: string;
  DATABASE_URL: string;
}

const QUIET = { logger: false, abortOnError: false } as const;

/** A gateway and a processor in this process, with one provider. */
export class TestDeployment {
  private readonly key = randomBytes(16).toString('hex');
  private readonly closings: Promise<unknown>[] = [];
  private readonly links: Link[] = [];
  private gateway?: NestFastifyApplication;
  private processor?: INestMicroservice;

  constructor(
    private readonly provider: PaymentProvider,
    private readonly settings: ServerUrls & PaybeltOptions['settings'],
  ) {}

  async start(): Promise<void> {
    await migrate(this.options());
    const root = this.withProvider(GatewayModule.forRoot(this.options({ API_KEYS: this.key })));
    this.gateway = await NestFactory.create<NestFastifyApplication>(root, createGatewayAdapter(), QUIET);
    await this.gateway.init();
    await this.startProcessor();
  }

  async startProcessor(): Promise<void> {
    const links = await Promise.all([this.settings.REDIS_URL, this.settings.DATABASE_URL].map(openLink));
    this.links.push(...links);
    const root = ProcessorModule.forRoot(
      this.options({ REDIS_URL: links[0].url, DATABASE_URL: links[1].url }),
    );
    const processor = await NestFactory.createMicroservice<AsyncMicroserviceOptions>(
      this.withProvider(root),
      {
        ...PROCESSOR_TRANSPORT,
        ...QUIET,
      },
    );
    this.processor = processor;
    await processor.listen();
  }

  /** Opens the gateway on loopback, and resolves to its address. */
  async listen(): Promise<string> {
    await this.gateway!.listen(0, '127.0.0.1');
    return this.gateway!.getUrl();
  }

  /** Cuts the processor off for good. To Redis and MySQL that is the same as its death. */
  crashProcessor(): void {
    for (const link of this.links.splice(0)) link.cut();
    // Without its servers it takes seconds to close, so that begins now.
    this.closings.push(Promise.allSettled([this.processor?.close()]));
    this.processor = undefined;
  }

  /** Resolves to the answer's JSON, and throws unless it is a success. */
  async request<Answer>(method: 'GET' | 'POST', url: string, payload?: object): Promise<Answer> {
    const headers = {
      authorization: `Bearer ${this.key}`,
      'idempotency-key': randomBytes(16).toString('hex'),
    };
    const response = await this.gateway!.inject({ method, url, headers, payload });
    if (response.statusCode >= 300)
      throw new Error(`${method} ${url} got ${response.statusCode}: ${response.body}`);
    return response.json();
  }

  async stop(): Promise<void> {
    await Promise.allSettled([this.gateway?.close(), this.processor?.close(), ...this.closings]);
    for (const link of this.links) link.cut();
  }

  private options(overrides: PaybeltOptions['settings'] = {}): PaybeltOptions {
    return { ignoreEnvironment: true, settings: { ...this.settings, ...overrides } };
  }

  private withProvider(root: DynamicModule): DynamicModule {
    const { provider } = this;

    @PaymentAdapter()
    class Adapter {
      constructor() {
        Object.assign(this, provider);
      }
    }

    @Module({})
    class TestModule {}

    return { module: TestModule, imports: [root], providers: [Adapter] };
  }
}

interface Link {
  url: string;
  cut(): void;
}

/** A TCP proxy on loopback in front of a server. */
async function openLink(serverUrl: string): Promise<Link> {
  const url = new URL(serverUrl);
  const target = { host: url.hostname, port: Number(url.port), noDelay: true };
  const sockets = new Set<Socket>();
  const proxy = createServer({ noDelay: true }, (client) => {
    const pair = [client, connect(target)];
    for (const [place, socket] of pair.entries()) {
      sockets.add(socket);
      socket.on('error', () => undefined).on('close', () => pair[1 - place].destroy());
      socket.pipe(pair[1 - place]);
    }
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  url.host = `127.0.0.1:${(proxy.address() as AddressInfo).port}`;
  const cut = (): void => {
    proxy.close();
    for (const socket of sockets) socket.destroy();
  };
  return { url: url.href, cut };
}
