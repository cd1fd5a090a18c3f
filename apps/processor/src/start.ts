import { type INestMicroservice, Logger } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { AsyncMicroserviceOptions } from '@nestjs/microservices';
import {
  JsonLogger,
  loadSettings,
  Readiness,
  type RunningApp,
  type Settings,
  stopIfRefused,
} from '#platform';
import { ProcessorModule } from './processor.module.js';
import { PROCESSOR_TRANSPORT } from './transport.module.js';

export async function startProcessor({
  settings = loadSettings(),
}: { settings?: Settings } = {}): Promise<RunningApp> {
  const options = { ...PROCESSOR_TRANSPORT, abortOnError: false, logger: new JsonLogger(settings) };
  const module = ProcessorModule.forRoot({ settings: settings.env, ignoreEnvironment: true });
  return consume(await NestFactory.createMicroservice<AsyncMicroserviceOptions>(module, options));
}

/** Takes a microservice made from ProcessorModule with PROCESSOR_TRANSPORT, and starts it. */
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
