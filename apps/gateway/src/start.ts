import type { AddressInfo } from 'node:net';
import { Logger } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import type { FastifyInstance } from 'fastify';
import {
  bindHost,
  explainBindError,
  JsonLogger,
  loadSettings,
  MonitoringServer,
  Readiness,
  type RunningApp,
  Settings,
} from '#platform';
import { Gate } from './access/gate.js';
import { serveConsole } from './admin/console.js';
import { GatewayModule } from './gateway.module.js';
import { createAdapter } from './http/adapter.js';
import { addBodyParsers } from './http/bodies.js';
import { DtoPipe } from './http/dto.pipe.js';
import { DRAIN_MS } from './http/limits.js';
import { serveOpenApi } from './http/openapi.js';
import { ProblemFilter } from './http/problems.js';
import { RequestObserver } from './http/request-observer.js';
import { RouteHooks } from './http/route-hooks.js';

export interface RunningGateway extends RunningApp {
  url: string;
}

export const GATEWAY_OPTIONS = { bodyParser: false, abortOnError: false };

export async function startGateway({
  settings = loadSettings(),
  keyless,
}: { settings?: Settings; keyless?: boolean } = {}): Promise<RunningGateway> {
  const logger = new JsonLogger(settings);
  const module = GatewayModule.forRoot(settings, { keyless });
  return serve(await NestFactory.create(module, createAdapter(), { ...GATEWAY_OPTIONS, logger }));
}

/** Takes an application made from GatewayModule, with createAdapter() and GATEWAY_OPTIONS, and starts it. */
export async function serve(app: NestFastifyApplication): Promise<RunningGateway> {
  const settings = app.get(Settings);
  const fastify = app.getHttpAdapter().getInstance() as unknown as FastifyInstance;
  const host = bindHost(settings);
  try {
    const port = settings.integer('PORT', { default: 8080, min: 0, max: 65535 });
    addBodyParsers(fastify);
    app.get(RequestObserver).attach(fastify);
    app.get(RouteHooks).attach(fastify);
    app.useGlobalPipes(new DtoPipe()).useGlobalFilters(new ProblemFilter());
    const { servesAdmin } = app.get(Gate);
    serveOpenApi(app, servesAdmin);
    if (servesAdmin) serveConsole(fastify);
    await app.init();
    await fastify.listen({ port, host, backlog: 4096 }).catch(explainBindError('PORT'));
    await app.get(MonitoringServer).listen();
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
