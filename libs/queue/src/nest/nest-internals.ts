import type { ArgumentsHost, CanActivate, NestInterceptor, PipeTransform, Type } from '@nestjs/common';
import type { ApplicationConfig, NestContainer } from '@nestjs/core';

// The private parts of Nest that the transport relies on. They are the same in versions 11 and 12.

export interface ExceptionsHandler {
  filters: { exceptionMetatypes: Type[] }[];
  handle(error: unknown, host: ArgumentsHost, ...rest: unknown[]): unknown;
  invokeCustomFilters(error: unknown, host: ArgumentsHost): unknown;
}

/** Builds the handlers of one microservice. No other microservice and no HTTP route shares these objects. */
export interface ContextCreator {
  exceptionFiltersContext: { create(...args: unknown[]): ExceptionsHandler };
  guardsContextCreator: { getGlobalMetadata(...args: unknown[]): CanActivate[] };
  interceptorsContextCreator: { getGlobalMetadata(...args: unknown[]): NestInterceptor[] };
  pipesContextCreator: { createConcreteContext(...args: unknown[]): PipeTransform[] };
}

export interface ListenersController {
  contextCreator: ContextCreator;
  registerPatternHandlers(wrapper: object, server: object, moduleKey: string): void;
}

export interface Microservice {
  container: NestContainer;
  applicationConfig: ApplicationConfig & { getGlobalPreRequestHooks?(): unknown[] };
  microservicesModule: { listenersController: ListenersController };
  serverInstance: object;
}

/** Passes whatever a method of this one object returns through `change`. */
export function mapResult<Name extends string, Target extends Record<Name, (...args: unknown[]) => unknown>>(
  target: Target,
  name: Name,
  change: (result: ReturnType<Target[Name]>) => ReturnType<Target[Name]>,
): void {
  const original = target[name];
  Reflect.set(target, name, (...args: unknown[]) =>
    change(original.apply(target, args) as ReturnType<Target[Name]>),
  );
}
