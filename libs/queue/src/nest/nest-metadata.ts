import { type PipeTransform, type Type, ValidationPipe } from '@nestjs/common';
import { type ApplicationConfig, MetadataScanner, type NestContainer } from '@nestjs/core';
import { NestMicroservice } from '@nestjs/microservices';

// Nest's metadata keys, which are the same in versions 11 and 12 but are exported from different paths.
const PARAMETERS = '__routeArguments__';
const PIPES = '__pipes__';
const INTERCEPTORS = '__interceptors__';
const EXTRAS = 'microservices:pattern_extras';

type Pipe = PipeTransform | Type<PipeTransform>;

/** What Nest puts around a listener's method. A transport is given only the finished handler. */
export interface Pipeline {
  /** A `ValidationPipe` gets a parameter that is declared as an array, whose items it would not look at. */
  validatesArray: boolean;
  /** The method runs inside an Observable, which can end while the method is still running. */
  isIntercepted: boolean;
}

interface MicroserviceInternals {
  container: NestContainer;
  applicationConfig: ApplicationConfig & { getGlobalPreRequestHooks?(): unknown[] };
  serverInstance: object;
}

const microservices = new WeakMap<object, MicroserviceInternals>();

// A strategy has no other way to reach the application that it serves.
const registerListeners = Reflect.get(NestMicroservice.prototype, 'registerListeners');
NestMicroservice.prototype.registerListeners = function (this: NestMicroservice): void {
  const internals = this as unknown as MicroserviceInternals;
  microservices.set(internals.serverInstance, internals);
  registerListeners.call(this);
};

export function parametersOf(prototype: object, key: string | symbol): { index: number; pipes?: Pipe[] }[] {
  return Object.values(Reflect.getMetadata(PARAMETERS, prototype.constructor, key) ?? {});
}

/** The pipeline of each decorated listener, by the extras object that Nest passes on with its handler. */
export function pipelinesOf(server: object): Map<unknown, Pipeline> {
  const pipelines = new Map<unknown, Pipeline>();
  const { container, applicationConfig } = microservices.get(server) ?? {};
  if (!container || !applicationConfig) return pipelines;
  const scanner = new MetadataScanner();
  const wrappers = [...container.getModules().values()].flatMap(({ controllers }) => [
    ...controllers.values(),
  ]);
  for (const { metatype } of wrappers) {
    const controller = metatype as Type;
    for (const key of scanner.getAllMethodNames(controller.prototype)) {
      const extras: unknown = Reflect.getMetadata(EXTRAS, controller.prototype[key]);
      if (extras) pipelines.set(extras, describe(controller, key, applicationConfig));
    }
  }
  return pipelines;
}

function describe(
  controller: Type,
  key: string,
  config: MicroserviceInternals['applicationConfig'],
): Pipeline {
  const bound = <Enhancer>(kind: string): Enhancer[] =>
    [controller, controller.prototype[key]].flatMap((target) => Reflect.getMetadata(kind, target) ?? []);
  const sharedPipes = [...config.getGlobalPipes(), ...bound<Pipe>(PIPES)];
  const types: unknown[] = Reflect.getMetadata('design:paramtypes', controller.prototype, key) ?? [];
  const decorated = parametersOf(controller.prototype, key);
  return {
    validatesArray: (decorated.length > 0 ? decorated : [{ index: 0 }]).some(
      ({ index, pipes = [] }) => types[index] === Array && [...sharedPipes, ...pipes].some(isValidationPipe),
    ),
    isIntercepted: [
      config.getGlobalInterceptors(),
      config.getGlobalRequestInterceptors(),
      config.getGlobalPreRequestHooks?.() ?? [],
      bound(INTERCEPTORS),
    ].some(({ length }) => length > 0),
  };
}

function isValidationPipe(pipe: Pipe): boolean {
  const instance: unknown = typeof pipe === 'function' ? pipe.prototype : pipe;
  return pipe === ValidationPipe || instance instanceof ValidationPipe;
}
