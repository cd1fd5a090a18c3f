import type { INestApplicationContext, INestMicroservice, ModuleMetadata } from '@nestjs/common';
import type { AsyncMicroserviceOptions } from '@nestjs/microservices';
import type { NestFastifyApplication } from '@nestjs/platform-fastify';
import { Test, type TestingModuleBuilder } from '@nestjs/testing';
import { paymentsSchema } from '#payments';
import { type Environment, JsonLogger, migrate, type PaybeltOptions, type Schema, Settings } from '#platform';
import { webhooksSchema } from '#webhooks';
import type { GatewayOptions } from '../../apps/gateway/src/gateway-options.js';
import { GatewayModule } from '../../apps/gateway/src/gateway.module.js';
import { createGatewayAdapter } from '../../apps/gateway/src/http/adapter.js';
import { describeApi } from '../../apps/gateway/src/http/openapi-document.js';
import { GATEWAY_OPTIONS, serve } from '../../apps/gateway/src/start.js';
import { ProcessorModule } from '../../apps/processor/src/processor.module.js';
import { consume } from '../../apps/processor/src/start.js';
import { PROCESSOR_TRANSPORT } from '../../apps/processor/src/transport.module.js';
import { ADMIN_KEY, API_KEY } from './keys.js';
import { answerChecker } from './openapi-check.js';
import type { TestServers } from './use-servers.js';

export interface BootOptions extends Pick<ModuleMetadata, 'imports' | 'controllers' | 'providers'> {
  schemas?: Schema[];
  customize?: (builder: TestingModuleBuilder) => TestingModuleBuilder;
  /** Receives each log line. Nest has one logger for a process, so the app booted last decides. */
  log?: (line: string) => void;
}

export type GatewayBootOptions = BootOptions & Pick<GatewayOptions, 'keyless' | 'webhookSchemes'>;

export interface RequestOptions {
  /** An object is sent as JSON; text and bytes as they are. */
  body?: unknown;
  headers?: Record<string, string>;
  /** By default the admin key under /admin and the API key elsewhere; null sends none. */
  key?: string | null;
}

export interface TestResponse {
  status: number;
  headers: Record<string, string>;
  /** Parsed, if it is JSON. */
  body: any;
  text: string;
}

interface TestApp<App> {
  app: App;
  get: INestApplicationContext['get'];
  close(): Promise<void>;
}

export type TestProcessor = TestApp<INestMicroservice>;

export interface TestGateway extends TestApp<NestFastifyApplication> {
  url: string;
  /** Throws if the answer is not as the OpenAPI document describes it. */
  request(method: string, path: string, options?: RequestOptions): Promise<TestResponse>;
}

/** Describing the API takes as long as booting it, so gateways that add no route share one check. */
const builtInRoutes: { check?: ReturnType<typeof answerChecker> } = {};

export function migrateDatabase(env: Environment, schemas: Schema[] = []) {
  return migrate(new Settings(env), [paymentsSchema, webhooksSchema, ...schemas]);
}

export async function bootGateway(
  env: Environment,
  { keyless, webhookSchemes, ...options }: GatewayBootOptions = {},
): Promise<TestGateway> {
  const keys = keyless ? {} : { API_KEYS: API_KEY, ADMIN_KEYS: ADMIN_KEY };
  const module = await compile({ PORT: '0', ...keys, ...env }, options, (given) =>
    GatewayModule.forRoot({ ...given, keyless, webhookSchemes }),
  );
  const app = module.createNestApplication<NestFastifyApplication>(createGatewayAdapter(), GATEWAY_OPTIONS);
  const { url, close } = await serve(app);
  const routes: typeof builtInRoutes = options.imports || options.controllers ? {} : builtInRoutes;
  const checkedRequest: TestGateway['request'] = async (method, path, options) => {
    const answer = await request(url, method, path, options);
    (routes.check ??= answerChecker(describeApi(app, true)))(method, path, answer);
    return answer;
  };
  return { app, url, close, get: module.get.bind(module), request: checkedRequest };
}

export async function bootProcessor(env: Environment, options: BootOptions = {}): Promise<TestProcessor> {
  const module = await compile(env, options, (given) => ProcessorModule.forRoot(given));
  const app = module.createNestMicroservice<AsyncMicroserviceOptions>(PROCESSOR_TRANSPORT);
  const { close } = await consume(app);
  return { app, close, get: module.get.bind(module) };
}

/** A migrated database, a gateway and a processor for one file or describe block. Call it after useServers(). */
export function useApps(
  servers: Pick<TestServers, 'env' | 'each'>,
  options: {
    env?: Environment | (() => Environment);
    gateway?: GatewayBootOptions;
    processor?: BootOptions | false;
  } = {},
) {
  const apps = {} as { gateway: TestGateway; processor: TestProcessor; env: Environment };
  (servers.each ? beforeEach : beforeAll)(async () => {
    apps.env = { ...servers.env, ...(typeof options.env === 'function' ? options.env() : options.env) };
    await migrateDatabase(apps.env, (options.processor || options.gateway)?.schemas);
    if (options.processor !== false) apps.processor = await bootProcessor(apps.env, options.processor);
    apps.gateway = await bootGateway(apps.env, options.gateway);
  });
  (servers.each ? afterEach : afterAll)(async () => {
    await apps.gateway?.close();
    await apps.processor?.close();
  });
  return apps;
}

export async function request(
  url: string,
  method: string,
  path: string,
  { body, headers, key = path.startsWith('/admin') ? ADMIN_KEY : API_KEY }: RequestOptions = {},
): Promise<TestResponse> {
  const sent = new Headers(headers);
  if (key !== null && !sent.has('authorization')) sent.set('authorization', `Bearer ${key}`);
  if (body !== undefined && !sent.has('content-type')) sent.set('content-type', 'application/json');
  const payload = typeof body === 'string' || Buffer.isBuffer(body) ? body : JSON.stringify(body);
  const response = await fetch(url + path, { method, headers: sent, body: payload, redirect: 'manual' });
  const text = await response.text();
  const isJson = text !== '' && /json/.test(response.headers.get('content-type') ?? '');
  return {
    status: response.status,
    headers: Object.fromEntries(response.headers),
    body: isJson ? JSON.parse(text) : text,
    text,
  };
}

async function compile(
  env: Environment,
  { customize = (builder) => builder, log, schemas, imports = [], ...extras }: BootOptions,
  root: (options: PaybeltOptions) => NonNullable<ModuleMetadata['imports']>[number],
) {
  const settings = new Settings({ LOG_LEVEL: log ? 'info' : (process.env.LOG_LEVEL ?? 'silent'), ...env });
  const builder = Test.createTestingModule({
    ...extras,
    imports: [root({ settings: settings.env, ignoreEnvironment: true, schemas }), ...imports],
  });
  return customize(builder.setLogger(new JsonLogger(settings, log))).compile();
}
