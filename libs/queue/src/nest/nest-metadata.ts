import { type PipeTransform, type Type, ValidationPipe } from '@nestjs/common';
import { MetadataScanner } from '@nestjs/core';
import type { Microservice } from './nest-internals.js';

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

const applications = new WeakMap<object, { microservice: Microservice; providers: Type[] }>();

/** Remembers, for `pipelinesOf`, the microservice's server and the providers that have listeners. */
export function notePipelines(microservice: Microservice, providers: Type[]): void {
  applications.set(microservice.serverInstance, { microservice, providers });
}

export function parametersOf(prototype: object, key: string | symbol): { index: number; pipes?: Pipe[] }[] {
  return Object.values(Reflect.getMetadata(PARAMETERS, prototype.constructor, key) ?? {});
}

/** The pipeline of each decorated listener, by the extras object that Nest passes on with its handler. */
export function pipelinesOf(server: object): Map<unknown, Pipeline> {
  const pipelines = new Map<unknown, Pipeline>();
  const { microservice, providers = [] } = applications.get(server) ?? {};
  if (!microservice) return pipelines;
  const { container, applicationConfig } = microservice;
  const scanner = new MetadataScanner();
  const controllers = [...container.getModules().values()].flatMap((module) =>
    [...module.controllers.values()].map(({ metatype }) => metatype as Type),
  );
  for (const controller of [...controllers, ...providers]) {
    for (const key of scanner.getAllMethodNames(controller.prototype)) {
      const extras: unknown = Reflect.getMetadata(EXTRAS, controller.prototype[key]);
      if (extras) pipelines.set(extras, describe(controller, key, applicationConfig));
    }
  }
  return pipelines;
}

function describe(controller: Type, key: string, config: Microservice['applicationConfig']): Pipeline {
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
