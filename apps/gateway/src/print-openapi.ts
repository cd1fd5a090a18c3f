// Prints the OpenAPI document. In preview mode Nest creates no provider, so this needs no settings or servers.
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { GatewayModule } from './gateway.module.js';
import { describeApi } from './http/openapi-document.js';

const app = await NestFactory.create(GatewayModule.forRoot(), new FastifyAdapter(), {
  preview: true,
  logger: ['error'],
});
process.stdout.write(`${JSON.stringify(describeApi(app, true), null, 2)}\n`);
