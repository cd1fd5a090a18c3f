import { Injectable } from '@nestjs/common';
import { ApplicationConfig, HttpAdapterHost } from '@nestjs/core';
import type { FastifyInstance } from 'fastify';
import { HttpSettings, PaybeltError } from '#platform';
import { ApiKeyAuth } from '../access/api-key-auth.js';
import { serveConsole } from '../admin/console.js';
import { addBodyParsers } from './bodies.js';
import { drainOnClose } from './drain.js';
import { REQUEST_TIMEOUT_MS } from './limits.js';
import { OpenApi } from './openapi.js';
import { RequestObserver } from './request-observer.js';
import { RouteHooks } from './route-hooks.js';

/** Sets up whichever Fastify instance the application was created with. */
@Injectable()
export class HttpSetup {
  constructor(
    private readonly adapterHost: HttpAdapterHost,
    private readonly config: ApplicationConfig,
    private readonly settings: HttpSettings,
    private readonly observer: RequestObserver,
    private readonly routeHooks: RouteHooks,
    private readonly auth: ApiKeyAuth,
    private readonly openApi: OpenApi,
  ) {}

  install(): void {
    const { httpAdapter } = this.adapterHost;
    if (httpAdapter.getType() !== 'fastify') {
      throw new PaybeltError('GatewayModule needs Fastify: pass new FastifyAdapter() to NestFactory.create');
    }
    const fastify = httpAdapter.getInstance<FastifyInstance>();
    const prefix = this.config.getGlobalPrefix().replace(/^\/*/, '/').replace(/\/+$/, '');
    fastify.decorate('pathPrefixes', { proxy: this.settings.publicPath, global: prefix });
    fastify.server.requestTimeout ||= REQUEST_TIMEOUT_MS;
    drainOnClose(fastify);
    addBodyParsers(fastify);
    this.observer.attach(fastify);
    this.routeHooks.attach(fastify);
    void fastify.register(
      async (pages) => {
        this.routeHooks.makePublic(pages);
        this.openApi.serve(pages);
        if (this.auth.servesAdmin) serveConsole(pages);
      },
      { prefix },
    );
  }
}
