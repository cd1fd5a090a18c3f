import { Injectable, Logger } from '@nestjs/common';
import type { FastifyContextConfig, FastifyInstance, RouteOptions } from 'fastify';
import { ApiKeyAuth, isAdminRoute } from '../access/api-key-auth.js';
import { RateLimit } from '../access/rate-limit.js';
import { Auditor } from '../admin/auditor.js';
import { leaveBodyUnread } from './bodies.js';

const PUBLIC_PAGES = Symbol('public pages');

/** Gives each route, as it is declared, just the hooks that it needs. */
@Injectable()
export class RouteHooks {
  private readonly logger = new Logger('Gateway');

  constructor(
    private readonly auth: ApiKeyAuth,
    private readonly rateLimit: RateLimit,
    private readonly auditor: Auditor,
  ) {}

  attach(fastify: FastifyInstance): void {
    fastify.decorateRequest('client');
    const equip = this.equip.bind(this);
    fastify.addHook('onRoute', function (route) {
      equip(route, this.hasDecorator(PUBLIC_PAGES) ? ['public'] : route.config?.access);
    });
  }

  /** Opens every route of a Fastify plugin. It is for static files, which hold no data and cannot carry a mark. */
  makePublic(plugin: FastifyInstance): void {
    plugin.decorate(PUBLIC_PAGES, true);
  }

  private equip(route: RouteOptions, access: FastifyContextConfig['access']): void {
    const { rawBody, audited, needs } = route.config ?? {};
    const isRead = route.method === 'GET' || route.method === 'HEAD';
    if (!access && route.method !== 'HEAD') {
      this.logger.warn(`${String(route.method)} ${route.url} has no @Access() mark, so nobody may call it`);
    }
    route.onRequest = present([
      this.auth.hookFor(access, needs),
      // Routes that no app can call have no limit, since an operator must get through at the worst moment.
      access?.includes('app') || needs ? this.rateLimit.hook : undefined,
      rawBody && !isRead ? leaveBodyUnread : undefined,
      route.onRequest,
    ]);
    if (access && (audited || (isAdminRoute(access) && !isRead))) {
      route.preHandler = present([this.auditor.recordAttempt, route.preHandler]);
      route.onSend = present([this.auditor.recordOutcome, route.onSend]);
    }
  }
}

function present<Hook>(hooks: (Hook | Hook[] | undefined)[]): Hook[] {
  return hooks.flat().filter((hook) => hook !== undefined) as Hook[];
}
