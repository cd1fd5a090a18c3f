import { asFlag, asHttpUrl, asList, asOneOf } from '../settings/parsers.js';
import { Setting } from '../settings/setting.decorator.js';

const EXPORTERS = ['otlp', 'console', 'none'] as const;
const PROTOCOLS = ['http/json', 'http/protobuf', 'grpc'] as const;

export type Exporter = (typeof EXPORTERS)[number];
export type Protocol = (typeof PROTOCOLS)[number];

/** The variables that choose what is loaded. The SDK reads all others by itself. */
export class TracingSettings {
  @Setting('OTEL_SDK_DISABLED', asFlag) readonly disabled: boolean = false;
  @Setting('OTEL_TRACES_EXPORTER', (text) => asList(text).map(asOneOf(EXPORTERS)))
  readonly exporters?: Exporter[];
  @Setting('OTEL_EXPORTER_OTLP_ENDPOINT', asHttpUrl) readonly endpoint?: string;
  @Setting('OTEL_EXPORTER_OTLP_TRACES_ENDPOINT', asHttpUrl) readonly tracesEndpoint?: string;
  @Setting('OTEL_EXPORTER_OTLP_PROTOCOL', asOneOf(PROTOCOLS)) readonly protocol: Protocol = 'http/json';
  @Setting('OTEL_EXPORTER_OTLP_TRACES_PROTOCOL', asOneOf(PROTOCOLS)) readonly tracesProtocol?: Protocol;

  /** Empty while tracing is off. */
  get activeExporters(): Exporter[] {
    if (this.disabled || this.exporters?.includes('none')) return [];
    return this.exporters ?? ((this.endpoint ?? this.tracesEndpoint) ? ['otlp'] : []);
  }
}
