import { type INestMicroservice, Logger } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { AsyncMicroserviceOptions, CustomStrategy } from '@nestjs/microservices';
import {
  JsonLogger,
  loadSettings,
  Readiness,
  RedisQueueServer,
  type RunningApp,
  type Settings,
  stopIfRefused,
} from '#platform';
import { ProcessorModule } from './processor.module.js';

export const PROCESSOR_OPTIONS = {
  inject: [RedisQueueServer],
  useFactory: (strategy: RedisQueueServer): CustomStrategy => ({ strategy }),
  abortOnError: false,
};

export async function startProcessor({
  settings = loadSettings(),
}: { settings?: Settings } = {}): Promise<RunningApp> {
  const options = { ...PROCESSOR_OPTIONS, logger: new JsonLogger(settings) };
  const module = ProcessorModule.forRoot({ settings: settings.env, ignoreEnvironment: true });
  return consume(await NestFactory.createMicroservice<AsyncMicroserviceOptions>(module, options));
}

/** Takes a microservice made from ProcessorModule with PROCESSOR_OPTIONS, and starts it. */
export async function consume(app: INestMicroservice): Promise<RunningApp> {
  const readiness = app.get(Readiness);
  try {
    await app.listen();
  } catch (error) {
    await app.close();
    stopIfRefused(error);
    throw error;
  }
  new Logger('Processor').log('Listening');

  let closing: Promise<void> | undefined;
  return {
    close: () => {
      readiness.stop();
      // close() drains the server before it destroys a module, so listeners keep their connections to the end.
      return (closing ??= app.close());
    },
  };
}
