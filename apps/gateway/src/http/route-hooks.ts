import { Injectable } from '@nestjs/common';
import type { FastifyInstance, RouteOptions } from 'fastify';
import { Gate } from '../access/gate.js';
import { leaveBodyUnread } from './bodies.js';
import { isDocsRoute } from './openapi.js';

/** Gives each route, as it is declared, just the hooks that it needs. */
@Injectable()
export class RouteHooks {
  constructor(private readonly gate: Gate) {}

  attach(fastify: FastifyInstance): void {
    fastify.decorateRequest('operator', 'keyless');
    fastify.addHook('onRoute', (route) => this.equip(route));
  }

  private equip(route: RouteOptions): void {
    const { keyless = false, rawBody } = route.config ?? {};
    const isOpen = keyless || isDocsRoute(route);
    const hooks = [this.gate.hookFor(route, isOpen), rawBody ? leaveBodyUnread : undefined, route.onRequest];
    route.onRequest = hooks.flat().filter((hook) => hook !== undefined);
  }
}
