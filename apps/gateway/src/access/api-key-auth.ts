import { Inject, Injectable } from '@nestjs/common';
import type { FastifyContextConfig, FastifyRequest } from 'fastify';
import {
  type ApiClient,
  ClientSettings,
  DEFAULT_CLIENT,
  describeLack,
  HttpSettings,
  isLoopback,
  PAYBELT_OPTIONS,
  Problem,
  SettingError,
} from '#platform';
import type { GatewayOptions } from '../gateway-options.js';
import type { Hook } from '../http/hook.js';
import { sendProblem } from '../http/problems.js';
import { ApiKeys, toClient } from './api-keys.js';

type AccessMark = NonNullable<FastifyContextConfig['access']>;
type Needs = NonNullable<FastifyContextConfig['needs']>;
type Check = (request: FastifyRequest) => Problem | undefined;

const KEYLESS_CLIENT = toClient(DEFAULT_CLIENT, 'admin', 'keyless');

/** An admin route is one that no `app` may call. Its URL does not count, since a prefix can change it. */
export function isAdminRoute(access: AccessMark): boolean {
  return !access.includes('app') && !access.includes('public');
}

/**
 * Enforces `@Access()` and `@Needs()`. It is a Fastify hook and not a Nest guard, because a hook runs before the body is
 * read, and without a promise.
 */
@Injectable()
export class ApiKeyAuth {
  /** Without a key that could use them, there are no admin routes and no console. */
  readonly servesAdmin: boolean;
  private readonly isKeyless: boolean;

  constructor(
    private readonly keys: ApiKeys,
    { apiKeys, named }: ClientSettings,
    { host }: HttpSettings,
    @Inject(PAYBELT_OPTIONS) { keyless = false }: GatewayOptions,
  ) {
    const { clients } = keys;
    this.isKeyless = keyless && clients.length === 0;
    this.servesAdmin = this.isKeyless || clients.some(({ role }) => role !== 'app');
    if (!keyless && apiKeys.length === 0 && named.size === 0) {
      throw new SettingError(
        'API_KEYS',
        'must be set, or a PAYBELT_CLIENT_<NAME>; "paybelt key" makes a key',
      );
    }
    if (this.isKeyless && !isLoopback(host)) {
      throw new SettingError('HOST', 'must be a loopback address while API_KEYS is not set');
    }
  }

  /** Returns nothing for a route that needs no check. */
  hookFor(access: AccessMark | undefined, needs?: Needs): Hook | undefined {
    const isPermitted = needs && this.keys.clients.some((client) => hasOneOf(client, needs));
    if (access && isAdminRoute(access) && !this.servesAdmin && !isPermitted) {
      return (_, reply) => reply.callNotFound();
    }
    const check = this.checkFor(access, needs);
    if (!check) return undefined;
    return (request, reply, done) => {
      const problem = check(request);
      if (problem) sendProblem(reply, problem);
      else done();
    };
  }

  private checkFor(access: AccessMark | undefined, needs?: Needs): Check | undefined {
    if (!access) return () => new Problem(403, 'This route has no @Access() mark, so nobody may call it');
    const isPublic = access.includes('public');
    if (!this.isKeyless) return isPublic ? undefined : (request) => this.checkKey(request, access, needs);
    return (request) => {
      request.client = KEYLESS_CLIENT;
      return refuseForeignHost(request) ?? refuseForeignPage(request, isPublic);
    };
  }

  private checkKey(request: FastifyRequest, access: AccessMark, needs?: Needs): Problem | undefined {
    const { authorization } = request.raw.headers;
    const client = this.keys.identify(authorization);
    if (!client) {
      const detail = authorization ? 'The key is not known' : 'This route needs a key';
      return new Problem(401, `${detail}: send "Authorization: Bearer KEY"`, {
        headers: { 'www-authenticate': 'Bearer' },
      });
    }
    request.client = client;
    if (!needs) return refuseRole(client, access, request.method);
    return hasOneOf(client, needs) ? undefined : new Problem(403, describeLack(client, needs));
  }
}

function hasOneOf({ may }: ApiClient, needs: Needs): boolean {
  return needs.some((each) => may.includes(each));
}

function refuseRole(client: ApiClient, access: AccessMark, method: string): Problem | undefined {
  if (!access.includes(client.role)) {
    const needed = access.toReversed().join(' or ');
    return new Problem(403, `This route needs an ${needed} key, and this key has the role ${client.role}`);
  }
  // An application's own route may change things too, and no permission names it.
  const isChange = method !== 'GET' && method !== 'HEAD' && !access.includes('viewer');
  if (!isChange || !client.hasListedChanges) return undefined;
  return new Problem(403, `The client "${client.name}" has only these permissions: ${client.may.join(', ')}`);
}

/** A page can reach loopback under its own domain name (DNS rebinding), and then counts as same-origin. */
function refuseForeignHost(request: FastifyRequest): Problem | undefined {
  if (isLoopback(request.hostname)) return undefined;
  return new Problem(403, 'Without API_KEYS, the Host header must be localhost or a loopback address');
}

function refuseForeignPage(request: FastifyRequest, isPublic: boolean): Problem | undefined {
  const { origin, host, 'sec-fetch-site': site = 'none' } = request.raw.headers;
  const isOwnOrigin = origin === undefined || origin === `http://${host}`;
  // A link from elsewhere may lead to the console or the docs.
  const isOwnSite = site === 'none' || site === 'same-origin' || (isPublic && request.method === 'GET');
  if (isOwnOrigin && isOwnSite) return undefined;
  return new Problem(403, 'Requests from a web page of another Origin are refused');
}
