import {
  applyDecorators,
  Controller,
  createParamDecorator,
  type ExecutionContext,
  RequestMethod,
} from '@nestjs/common';
import { METHOD_METADATA } from '@nestjs/common/constants.js';
import { ApiExtension, ApiSecurity, ApiTags } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import type { AuditDetails } from '../audit/audit-schema.js';
import { ForbiddenError } from '../errors.js';
import { type Permission, type Role, ROLE_PERMISSIONS, ROLES } from '../settings/client-settings.js';
import { addRouteConfig, routeConfigOf } from './route-config.js';

/** Who made a request. */
export interface ApiClient {
  /** Lower-case letters, digits and `_`. */
  readonly name: string;
  readonly role: Role;
  /** What its role and its PAYBELT_MAY_ setting together allow. */
  readonly may: readonly Permission[];
  /** True if that setting names changes, which are then the only ones that the client may make. */
  readonly hasListedChanges: boolean;
  /** True without `all_payments`: the client may see and change only the payments that it created. */
  readonly ownPaymentsOnly: boolean;
  /** Tells the keys of one client apart, and is safe to show: the start of the key's SHA-256. */
  readonly keyName: string;
}

declare module 'fastify' {
  interface FastifyContextConfig {
    access?: readonly (Role | 'public')[];
    /** If set, it decides in place of `access`, which then lists the roles that have one of these by default. */
    needs?: readonly Permission[];
    audited?: boolean;
    changesMoney?: boolean;
  }

  interface FastifyRequest {
    /** Not set on a public route. */
    client: ApiClient;
    auditDetails?: AuditDetails;
  }
}

/**
 * Says which roles may call a route, or every route of a controller that has no mark of its own. `admin` is
 * always among them, and `public` needs no key. The gateway refuses a route that has no mark.
 */
export function Access(...allowed: [Role, ...Role[]] | ['public']): ClassDecorator & MethodDecorator {
  const access =
    allowed[0] === 'public' ? allowed : ROLES.filter((role) => [...allowed, 'admin'].includes(role));
  const mark: MethodDecorator = (prototype, name, descriptor) => {
    addRouteConfig(descriptor.value as object, { access });
    ApiExtension('x-access', access)(prototype, name, descriptor);
    if (access[0] === 'public') ApiSecurity({})(prototype, name, descriptor);
  };
  return (target: object, name?: string | symbol, descriptor?: PropertyDescriptor) =>
    name && descriptor ? void mark(target, name, descriptor) : markRemainingRoutes(target, () => mark);
}

/**
 * Opens a route to exactly the clients that have one of these permissions, whatever their role. A route that
 * captures, cancels or refunds is also put in the audit record.
 */
export function Needs(...needs: [Permission, ...Permission[]]): MethodDecorator {
  const roles = ROLES.filter((role) => needs.some((each) => ROLE_PERMISSIONS[role].includes(each)));
  const changesMoney = needs.some((each) => ['capture', 'cancel', 'refund'].includes(each));
  const config = { needs, ...(changesMoney && { changesMoney, audited: true }) };
  const mark: MethodDecorator = (_, __, { value }) => addRouteConfig(value as object, config);
  return applyDecorators(Access('admin', ...roles), ApiExtension('x-permissions', needs), mark);
}

/** For a route whose body decides which permission it takes. Throws a ForbiddenError. */
export function requirePermission(client: ApiClient, permission: Permission): void {
  if (!client.may.includes(permission)) throw new ForbiddenError(describeLack(client, [permission]));
}

export function describeLack({ name, may }: ApiClient, needs: readonly Permission[]): string {
  return `This needs the permission ${needs.join(' or ')}, and the client "${name}" has ${may.join(', ')}`;
}

/** A controller under `/admin`. Unless a route has its own mark, a `viewer` may read and only `admin` may change. */
export function AdminController(path = ''): ClassDecorator {
  return applyDecorators(
    Controller(`admin/${path}`),
    ApiTags(`Admin: ${path.split('/')[0]}`),
    (controller: object) =>
      markRemainingRoutes(controller, (method) => Access(method === RequestMethod.GET ? 'viewer' : 'admin')),
  );
}

/** Puts each call of a route in the audit record. Changes that no `app` may make are recorded without it. */
export function Audited(): MethodDecorator {
  return (_, __, { value }) => addRouteConfig(value as object, { audited: true });
}

/** Adds what a change did to its audit entry. Entries are kept for ever, so give only ids, counts and amounts. */
export function noteInAudit(request: FastifyRequest, details: AuditDetails): void {
  request.auditDetails = { ...request.auditDetails, ...details };
}

/** The `ApiClient` that made the request. */
export const CurrentClient = createParamDecorator(
  (_: unknown, context: ExecutionContext) => context.switchToHttp().getRequest<FastifyRequest>().client,
);

function markRemainingRoutes(controller: object, markFor: (method: RequestMethod) => MethodDecorator): void {
  const { prototype } = controller as { prototype: object };
  for (const [name, descriptor] of Object.entries(Object.getOwnPropertyDescriptors(prototype))) {
    const handler: unknown = descriptor.value;
    if (typeof handler !== 'function' || routeConfigOf(handler).access) continue;
    const method = Reflect.getMetadata(METHOD_METADATA, handler) as RequestMethod | undefined;
    if (method !== undefined) markFor(method)(prototype, name, descriptor);
  }
}
