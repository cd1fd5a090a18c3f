import { type INestApplication, Injectable } from '@nestjs/common';
import { ApplicationConfig, ModulesContainer } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { type OpenAPIObject, SwaggerModule } from '@nestjs/swagger';
import type { FastifyInstance } from 'fastify';
import { ApiKeyAuth } from '../access/api-key-auth.js';
import { describeApi } from './openapi-document.js';

/** Serves `/openapi.json`, and Swagger UI at `/docs`. */
@Injectable()
export class OpenApi {
  constructor(
    private readonly modules: ModulesContainer,
    private readonly config: ApplicationConfig,
    private readonly auth: ApiKeyAuth,
  ) {}

  serve(pages: FastifyInstance): void {
    // SwaggerModule wants the application, which a module cannot inject. These are the parts that it reads.
    const adapter = new FastifyAdapter(pages as never);
    const app = {
      config: this.config,
      container: { getModules: () => this.modules },
      getHttpAdapter: () => adapter,
    } as unknown as INestApplication;
    // Every URL is relative, so that it holds behind a proxy. That takes one spelling of the page's own.
    pages.addHook('onRequest', (request, reply, done) => {
      if (/\/docs\/(index\.html)?($|\?)/.test(request.url)) void reply.redirect('../docs');
      else done();
    });
    const root = pages.prefix.replace(/\/[^/]+/g, '../').slice(0, -1) || '.';
    // The document is built at the first request for it, which keeps the start quick.
    const describe = (): OpenAPIObject => ({
      ...describeApi(app, this.auth.servesAdmin),
      servers: [{ url: root }],
    });
    SwaggerModule.setup('docs', app, describe, {
      jsonDocumentUrl: 'openapi.json',
      raw: ['json'],
      customSiteTitle: 'Paybelt API',
      swaggerOptions: { spec: {}, url: './openapi.json', validatorUrl: null },
    });
  }
}
