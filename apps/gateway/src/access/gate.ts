import type { FastifyReply, FastifyRequest, HookHandlerDoneFunction, RouteOptions } from 'fastify';
import { ADMIN_PATH, bindHost, isLoopback, Problem, SettingError, type Settings } from '#platform';
import { sendProblem } from '../http/problems.js';
import { Keys } from './keys.js';

type Check = (request: FastifyRequest) => Problem | undefined;
export type Hook = (request: FastifyRequest, reply: FastifyReply, done: HookHandlerDoneFunction) => void;

export function isAdminRoute({ url }: { url: string }): boolean {
  return url === ADMIN_PATH || url.startsWith(`${ADMIN_PATH}/`);
}

/**
 * Decides who may call a route. It is a Fastify hook and not a Nest guard, since it then runs before the
 * body is read, and without a promise.
 */
export class Gate {
  private readonly keys: Keys;
  private readonly isKeyless: boolean;

  /** `isLocal` is true only for `paybelt up` on its private servers, which may do without keys. */
  constructor(settings: Settings, isLocal: boolean) {
    this.keys = new Keys(settings);
    this.isKeyless = isLocal && !this.keys.hasApiKeys && !this.keys.hasAdminKeys;
    if (!isLocal && !this.keys.hasApiKeys) {
      throw new SettingError('API_KEYS', 'must be set; "paybelt key" makes a key');
    }
    if (this.isKeyless && !isLoopback(bindHost(settings))) {
      throw new SettingError('HOST', 'must be a loopback address while API_KEYS is not set');
    }
  }

  get servesAdmin(): boolean {
    return this.isKeyless || this.keys.hasAdminKeys;
  }

  /** Nothing for a route that is open to all. */
  hookFor(route: RouteOptions, isOpen: boolean): Hook | undefined {
    if (isAdminRoute(route) && !this.servesAdmin) return (_, reply) => reply.callNotFound();
    const check = this.checkFor(route, isOpen);
    if (!check) return undefined;
    return (request, reply, done) => {
      const problem = check(request);
      if (problem) sendProblem(reply, problem);
      else done();
    };
  }

  private checkFor(route: RouteOptions, isOpen: boolean): Check | undefined {
    if (this.isKeyless) return (request) => refuseForeignHost(request) ?? refuseForeignPage(request, isOpen);
    if (isAdminRoute(route)) return (request) => this.checkKey(request, true);
    return isOpen ? undefined : (request) => this.checkKey(request, false);
  }

  private checkKey(request: FastifyRequest, needsAdmin: boolean): Problem | undefined {
    const { authorization } = request.raw.headers;
    const caller = this.keys.identify(authorization);
    if (!caller) {
      const detail = authorization ? 'The key is not known' : 'This route needs a key';
      return new Problem(401, `${detail}: send "Authorization: Bearer KEY"`, {
        headers: { 'www-authenticate': 'Bearer' },
      });
    }
    request.operator = caller.name;
    return needsAdmin && !caller.isAdmin ? new Problem(403, 'This route needs an admin key') : undefined;
  }
}

/** A page can reach loopback under its own domain name (DNS rebinding), and then counts as same-origin. */
function refuseForeignHost(request: FastifyRequest): Problem | undefined {
  if (isLoopback(request.hostname)) return undefined;
  return new Problem(403, 'Without API_KEYS, the Host header must be localhost or a loopback address');
}

function refuseForeignPage(request: FastifyRequest, isOpen: boolean): Problem | undefined {
  const { origin, host, 'sec-fetch-site': site = 'none' } = request.raw.headers;
  const isOwnOrigin = origin === undefined || origin === `http://${host}`;
  // A link from elsewhere may lead to the console or the docs.
  const isOwnSite = site === 'none' || site === 'same-origin' || (isOpen && request.method === 'GET');
  if (isOwnOrigin && isOwnSite) return undefined;
  return new Problem(403, 'Requests from a web page of another Origin are refused');
}
