import { Logger, type OnApplicationShutdown } from '@nestjs/common';
import { propagation, trace } from '@opentelemetry/api';
import type { SpanProcessor } from '@opentelemetry/sdk-trace-node';
import type { Settings } from '../settings.js';
import { readSettings } from '../settings/read-settings.js';
import { type Exporter, type Protocol, TracingSettings } from './tracing-settings.js';

const EXPORT_TIMEOUT_MS = 3000;

const OTLP_PACKAGES = {
  'http/json': () => import('@opentelemetry/exporter-trace-otlp-http'),
  'http/protobuf': () => import('@opentelemetry/exporter-trace-otlp-proto'),
  grpc: () => import('@opentelemetry/exporter-trace-otlp-grpc'),
};

/**
 * OpenTelemetry is on if the settings name an endpoint or an exporter, or if the process was started with an
 * SDK of its own. While it is off, no SDK is loaded and nothing is hooked.
 */
export class Tracing implements OnApplicationShutdown {
  readonly tracer = trace.getTracer('paybelt');
  readonly isOn = hasSdk();

  private constructor(private readonly provider?: { shutdown(): Promise<void> }) {}

  static async start(settings: Settings, service: string): Promise<Tracing> {
    // An application's own SDK may know exporters that we do not, so its settings are not judged.
    if (hasSdk()) return new Tracing();
    const { activeExporters, protocol, tracesProtocol = protocol } = readSettings(TracingSettings, settings);
    if (activeExporters.length === 0) return new Tracing();
    // The SDK reads its many settings from the environment, and not from our .env.
    for (const name of settings.namesWithPrefix('OTEL_')) process.env[name] = settings.text(name);
    const [sdk, resources] = await Promise.all([
      import('@opentelemetry/sdk-trace-node'),
      import('@opentelemetry/resources'),
    ]);
    const provider = new sdk.NodeTracerProvider({
      resource: resources
        .resourceFromAttributes({ 'service.name': service })
        .merge(resources.detectResources({ detectors: [resources.envDetector] })),
      spanProcessors: await Promise.all(activeExporters.map((name) => spanProcessor(name, tracesProtocol))),
    });
    provider.register();
    return new Tracing(provider);
  }

  async onApplicationShutdown(): Promise<void> {
    await this.provider
      ?.shutdown()
      .catch((error: unknown) => new Logger(Tracing.name).warn('The last spans were not sent', { error }));
  }
}

async function spanProcessor(exporter: Exporter, protocol: Protocol): Promise<SpanProcessor> {
  const sdk = await import('@opentelemetry/sdk-trace-node');
  if (exporter === 'console') return new sdk.SimpleSpanProcessor(new sdk.ConsoleSpanExporter());
  const { OTLPTraceExporter } = await OTLP_PACKAGES[protocol]();
  const hasTimeout = process.env.OTEL_EXPORTER_OTLP_TIMEOUT ?? process.env.OTEL_EXPORTER_OTLP_TRACES_TIMEOUT;
  return new sdk.BatchSpanProcessor(
    new OTLPTraceExporter(hasTimeout ? {} : { timeoutMillis: EXPORT_TIMEOUT_MS }),
  );
}

function hasSdk(): boolean {
  return propagation.fields().length > 0;
}
