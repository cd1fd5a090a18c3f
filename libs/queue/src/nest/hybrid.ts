import { NestApplication } from '@nestjs/core';

/** A server's method that holds its start back, and returns the function that lets it go. */
export const HOLD_START = Symbol('HOLD_START');

interface Holdable {
  [HOLD_START]?(): () => Promise<void>;
}

// Nest's manual calls startAllMicroservices() before listen(), so a transport is started before any
// onModuleInit has run, and is never told when they have. A backlog would meet half-built providers.
const connectMicroservice = Reflect.get(NestApplication.prototype, 'connectMicroservice');

NestApplication.prototype.connectMicroservice = function (this: NestApplication, ...args) {
  const microservice = connectMicroservice.apply(this, args);
  if (Reflect.get(this, 'isInitialized')) return microservice;
  const release = (Reflect.get(microservice, 'serverInstance') as Holdable)[HOLD_START]?.();
  if (!release) return microservice;
  const init = this.init.bind(this);
  this.init = async () => {
    const app = await init();
    await release();
    return app;
  };
  return microservice;
};
