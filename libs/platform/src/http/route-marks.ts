/// <reference types="fastify" />
import { applyDecorators, Controller, createParamDecorator, type ExecutionContext } from '@nestjs/common';
// The package's index would load all of Fastify into the processor.
import { RouteConfig } from '@nestjs/platform-fastify/decorators/route-config.decorator.js';
import { ApiSecurity, ApiTags } from '@nestjs/swagger';

declare module 'fastify' {
  interface FastifyContextConfig {
    keyless?: boolean;
    rawBody?: boolean;
  }

  interface FastifyRequest {
    /** The public name of the request's key. */
    operator: string;
  }
}

/** Whatever lies under this path needs an admin key, however it was declared. */
export const ADMIN_PATH = '/admin';

export function AdminController(path = ''): ClassDecorator {
  return applyDecorators(Controller(`${ADMIN_PATH}/${path}`), ApiTags(`Admin: ${path.split('/')[0]}`));
}

export function Keyless(): MethodDecorator {
  return applyDecorators(RouteConfig({ keyless: true }), ApiSecurity({}));
}

/** A route that takes no key and any content type, and reads the body from `request.raw` itself. */
export function RawBody(): MethodDecorator {
  return applyDecorators(RouteConfig({ keyless: true, rawBody: true }), ApiSecurity({}));
}

export const Operator = createParamDecorator(
  (_: unknown, context: ExecutionContext) =>
    context.switchToHttp().getRequest<{ operator: string }>().operator,
);
