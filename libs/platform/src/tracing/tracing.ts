import { Logger, type OnApplicationShutdown } from '@nestjs/common';
import { propagation, trace } from '@opentelemetry/api';
import type { Settings } from '../settings.js';

const ENDPOINT_SETTINGS = ['OTEL_EXPORTER_OTLP_ENDPOINT', 'OTEL_EXPORTER_OTLP_TRACES_ENDPOINT'];
const EXPORT_TIMEOUT_MS = 3000;

/**
 * OpenTelemetry is on if an OTLP endpoint is set, or if the process was started with an SDK of its own.
 * While it is off, no SDK is loaded and nothing is hooked.
 */
export class Tracing implements OnApplicationShutdown {
  readonly tracer = trace.getTracer('paybelt');
  readonly isOn = hasSdk();

  private constructor(private readonly provider?: { shutdown(): Promise<void> }) {}

  static async start(settings: Settings, service: string): Promise<Tracing> {
    const endpoints = ENDPOINT_SETTINGS.map((name) => settings.parse(name, checkUrl));
    if (hasSdk() || !endpoints.some(Boolean) || settings.flag('OTEL_SDK_DISABLED')) return new Tracing();
    // The SDK reads its many settings from the environment, and not from our .env.
    for (const name of settings.namesWithPrefix('OTEL_')) process.env[name] = settings.text(name);
    const [sdk, { OTLPTraceExporter }, resources] = await Promise.all([
      import('@opentelemetry/sdk-trace-node'),
      import('@opentelemetry/exporter-trace-otlp-http'),
      import('@opentelemetry/resources'),
    ]);
    const provider = new sdk.NodeTracerProvider({
      resource: resources
        .resourceFromAttributes({ 'service.name': service })
        .merge(resources.detectResources({ detectors: [resources.envDetector] })),
      spanProcessors: [
        new sdk.BatchSpanProcessor(new OTLPTraceExporter({ timeoutMillis: EXPORT_TIMEOUT_MS })),
      ],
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

function hasSdk(): boolean {
  return propagation.fields().length > 0;
}

function checkUrl(text: string): string {
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text)) throw new Error('must be an http(s) URL');
  return text;
}
