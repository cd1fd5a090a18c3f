import { NestApplication } from '@nestjs/core';
import { NestMicroservice } from '@nestjs/microservices';
import { keepRealErrors } from './filters.js';
import { guardUnlessForHttp, interceptUnlessForHttp } from './http-enhancers.js';
import { mapResult, type Microservice } from './nest-internals.js';
import { notePipelines } from './nest-metadata.js';
import { registerProviders } from './provider-listeners.js';
import { validateItems } from './validation.js';

// Nest tells a transport nothing of the application that it serves, so two of Nest's methods are wrapped here.
// Both act only on a microservice whose strategy is a RedisQueueServer.

/** A server's method that holds its start back, and returns the function that lets it go. */
export const HOLD_START = Symbol('HOLD_START');

interface OwnServer {
  [HOLD_START](): () => Promise<void>;
  close(): Promise<void>;
}

function ownServerOf(microservice: unknown): OwnServer | undefined {
  const { serverInstance } = microservice as Microservice;
  return HOLD_START in serverInstance ? (serverInstance as OwnServer) : undefined;
}

const registerListeners = Reflect.get(NestMicroservice.prototype, 'registerListeners');

NestMicroservice.prototype.registerListeners = function (this: NestMicroservice): void {
  if (!ownServerOf(this)) return registerListeners.call(this);
  const microservice = this as unknown as Microservice;
  const { exceptionFiltersContext, guardsContextCreator, interceptorsContextCreator, pipesContextCreator } =
    microservice.microservicesModule.listenersController.contextCreator;
  mapResult(exceptionFiltersContext, 'create', keepRealErrors);
  mapResult(guardsContextCreator, 'getGlobalMetadata', (guards) => guards.map(guardUnlessForHttp));
  mapResult(interceptorsContextCreator, 'getGlobalMetadata', (all) => all.map(interceptUnlessForHttp));
  mapResult(pipesContextCreator, 'createConcreteContext', (pipes) => pipes.map(validateItems));
  registerListeners.call(this);
  notePipelines(microservice, registerProviders(microservice));
};

const connectMicroservice = Reflect.get(NestApplication.prototype, 'connectMicroservice');

NestApplication.prototype.connectMicroservice = function (this: NestApplication, ...args) {
  const microservice = connectMicroservice.apply(this, args);
  const server = ownServerOf(microservice);
  if (server && !Reflect.get(this, 'isInitialized')) startAfterInit(this, server);
  if (server) drainFromStartOfShutdown(this, server);
  return microservice;
};

// Nest's manual calls startAllMicroservices() before listen(), so a transport is started before any
// onModuleInit has run. A backlog would meet half-built providers.
function startAfterInit(app: NestApplication, server: OwnServer): void {
  const release = server[HOLD_START]();
  const init = app.init.bind(app);
  app.init = async () => {
    await init();
    await release();
    return app;
  };
}

// Nest 11 closes microservices only after the HTTP server, which one open SSE stream holds up for ever.
// Nest still calls close() later, and waits for the same drain then.
function drainFromStartOfShutdown(app: NestApplication, server: OwnServer): void {
  const hooks = app as unknown as { callDestroyHook(): Promise<void> };
  const callDestroyHook = hooks.callDestroyHook.bind(app);
  hooks.callDestroyHook = () => {
    void server.close();
    return callDestroyHook();
  };
}
