import type { Type } from '@nestjs/common';
import type { ListenersController, Microservice } from './nest-internals.js';

/** Marks the prototype of a class that has a method with `@OnQueue`. */
export const HAS_LISTENERS = Symbol('HAS_LISTENERS');

/** Has Nest register the providers with `@OnQueue` as it does controllers. Returns their classes. */
export function registerProviders({ container, microservicesModule, serverInstance }: Microservice): Type[] {
  // To build a request-scoped listener, Nest looks for it among its module's controllers.
  const getModuleByKey = (key: string): object => {
    const module = container.getModuleByKey(key)!;
    return withValues(module, { controllers: module.providers });
  };
  const registrar: ListenersController = withValues(microservicesModule.listenersController, {
    container: withValues(container, { getModuleByKey }),
  });
  const modules = [...container.getModules()];
  // One instance can have several tokens, and a controller can be listed as a provider too.
  const seen = new Set<unknown>(modules.flatMap(([, { controllers }]) => [...controllers.keys()]));
  const classes: Type[] = [];
  for (const [key, { providers }] of modules) {
    for (const wrapper of providers.values()) {
      const instance: unknown = wrapper.instance;
      if (wrapper.isAlias || typeof instance !== 'object' || instance === null) continue;
      if (
        !Reflect.hasMetadata(HAS_LISTENERS, instance) ||
        seen.has(instance) ||
        seen.has(instance.constructor)
      )
        continue;
      seen.add(instance);
      classes.push(instance.constructor as Type);
      registrar.registerPatternHandlers(wrapper, serverInstance, key);
    }
  }
  return classes;
}

/** A view of the object in which some properties have other values. */
function withValues<Original extends object>(original: Original, values: object): Original {
  return Object.create(original, Object.getOwnPropertyDescriptors(values)) as Original;
}
