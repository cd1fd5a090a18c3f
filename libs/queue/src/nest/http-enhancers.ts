import type { CanActivate, ExecutionContext, NestInterceptor } from '@nestjs/common';
import { isObservable, lastValueFrom } from 'rxjs';

// With `inheritAppConfig`, a listener gets the HTTP application's global guards and interceptors, and most of
// those take the payload for a request. One counts as written for HTTP alone if it calls switchToHttp() without
// ever calling getType() or switchToRpc(). Such a one cannot turn a message down.

export function guardUnlessForHttp(guard: CanActivate): CanActivate {
  return {
    async canActivate(context): Promise<boolean> {
      const { watched, isForHttp } = watchUse(context);
      try {
        const answer = await guard.canActivate(watched);
        return (isObservable(answer) ? await lastValueFrom(answer) : answer) || isForHttp();
      } catch (error) {
        if (isForHttp()) return true;
        throw error;
      }
    },
  };
}

export function interceptUnlessForHttp(interceptor: NestInterceptor): NestInterceptor {
  return {
    async intercept(context, next) {
      const { watched, isForHttp } = watchUse(context);
      try {
        // The listener runs only once this Observable is subscribed to, so dropping it runs nothing twice.
        const intercepted = await interceptor.intercept(watched, next);
        if (!isForHttp()) return intercepted;
      } catch (error) {
        if (!isForHttp()) throw error;
      }
      return next.handle();
    },
  };
}

function watchUse(context: ExecutionContext): { watched: ExecutionContext; isForHttp: () => boolean } {
  const called = new Set<string>();
  const watched = Object.create(context) as ExecutionContext;
  for (const name of ['switchToHttp', 'switchToRpc', 'getType'] as const) {
    Reflect.set(watched, name, () => called.add(name) && context[name]());
  }
  return { watched, isForHttp: () => called.size === 1 && called.has('switchToHttp') };
}
