import { FASTIFY_ROUTE_CONFIG_METADATA } from '@nestjs/platform-fastify/constants.js';
import type { FastifyContextConfig } from 'fastify';

declare module 'fastify' {
  interface FastifyContextConfig {
    rawBody?: boolean;
  }
}

export function routeConfigOf(handler: object): FastifyContextConfig {
  return (Reflect.getMetadata(FASTIFY_ROUTE_CONFIG_METADATA, handler) as FastifyContextConfig) ?? {};
}

/** Nest's own `@RouteConfig()` replaces the whole config, so two decorators could not share it. */
export function addRouteConfig(handler: object, config: FastifyContextConfig): void {
  Reflect.defineMetadata(FASTIFY_ROUTE_CONFIG_METADATA, { ...routeConfigOf(handler), ...config }, handler);
}

/** The route takes any content type, and reads the body from `request.raw` itself, under limits of its own. */
export function RawBody(): MethodDecorator {
  return (_, __, { value }) => addRouteConfig(value as object, { rawBody: true });
}
