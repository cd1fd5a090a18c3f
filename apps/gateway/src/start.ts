import type { AddressInfo } from 'node:net';
import { Logger } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import type { FastifyInstance } from 'fastify';
import {
  explainBindError,
  HttpSettings,
  JsonLogger,
  loadSettings,
  Readiness,
  type RunningApp,
  type Settings,
} from '#platform';
import { GatewayModule } from './gateway.module.js';
import { createAdapter } from './http/adapter.js';
import { DRAIN_MS } from './http/limits.js';

export interface RunningGateway extends RunningApp {
  url: string;
}

export const GATEWAY_OPTIONS = { bodyParser: false, abortOnError: false };

export async function startGateway({
  settings = loadSettings(),
  keyless,
}: { settings?: Settings; keyless?: boolean } = {}): Promise<RunningGateway> {
  const logger = new JsonLogger(settings);
  const module = GatewayModule.forRoot({ settings: settings.env, ignoreEnvironment: true, keyless });
  return serve(await NestFactory.create(module, createAdapter(), { ...GATEWAY_OPTIONS, logger }));
}

/** Takes an application made from GatewayModule, with createAdapter() and GATEWAY_OPTIONS, and starts it. */
export async function serve(app: NestFastifyApplication): Promise<RunningGateway> {
  const fastify = app.getHttpAdapter().getInstance() as unknown as FastifyInstance;
  const { host, port: wantedPort } = app.get(HttpSettings);
  try {
    await app.init();
    await fastify.listen({ port: wantedPort, host, backlog: 4096 }).catch(explainBindError('PORT'));
  } catch (error) {
    await app.close();
    throw error;
  }
  const { port } = fastify.server.address() as AddressInfo;
  const url = `http://${host.includes(':') ? `[${host}]` : host}:${port}`;
  new Logger('Gateway').log('Listening', { url });

  let closing: Promise<void> | undefined;
  const close = async (): Promise<void> => {
    app.get(Readiness).stop();
    await drain(fastify);
    await app.close();
  };
  return { url, close: () => (closing ??= close()) };
}

/** Node closes the connections that are idle now, but would keep those that fall idle later alive. */
async function drain(fastify: FastifyInstance): Promise<void> {
  const sweep = setInterval(() => fastify.server.closeIdleConnections(), 50);
  const limit = setTimeout(() => fastify.server.closeAllConnections(), DRAIN_MS);
  await fastify.close();
  clearInterval(sweep);
  clearTimeout(limit);
}
