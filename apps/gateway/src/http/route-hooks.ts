import { Injectable } from '@nestjs/common';
import type { FastifyInstance, RouteOptions } from 'fastify';
import { Gate, isAdminRoute } from '../access/gate.js';
import { RateLimit } from '../access/rate-limit.js';
import { Auditor } from '../admin/auditor.js';
import { leaveBodyUnread } from './bodies.js';

/** These hold no data and need no key: the pages ask for one, and send it to the API. */
const STATIC_FILES = /^\/(openapi\.json|docs|console)($|\/)/;

/** Gives each route, as it is declared, just the hooks that it needs. */
@Injectable()
export class RouteHooks {
  constructor(
    private readonly gate: Gate,
    private readonly rateLimit: RateLimit,
    private readonly auditor: Auditor,
  ) {}

  attach(fastify: FastifyInstance): void {
    fastify.decorateRequest('operator', 'keyless');
    fastify.addHook('onRoute', (route) => this.equip(route));
  }

  private equip(route: RouteOptions): void {
    const { keyless = false, rawBody } = route.config ?? {};
    const isOpen = keyless || STATIC_FILES.test(route.url);
    const isAdmin = isAdminRoute(route);
    route.onRequest = present([
      this.gate.hookFor(route, isOpen),
      // No limit on admin routes: an operator must get through at the worst moment.
      isOpen || isAdmin ? undefined : this.rateLimit.hook,
      rawBody ? leaveBodyUnread : undefined,
      route.onRequest,
    ]);
    if (isAdmin && route.method !== 'GET' && route.method !== 'HEAD') {
      route.preHandler = present([this.auditor.recordAttempt, route.preHandler]);
      route.onSend = present([this.auditor.recordOutcome, route.onSend]);
    }
  }
}

function present<Hook>(hooks: (Hook | Hook[] | undefined)[]): Hook[] {
  return hooks.flat().filter((hook) => hook !== undefined) as Hook[];
}
