import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { Injectable, type OnApplicationBootstrap, type OnApplicationShutdown } from '@nestjs/common';
import { collectDefaultMetrics } from 'prom-client';
import { explainBindError } from '../http/binding.js';
import { HttpSettings, MonitoringSettings } from '../settings/platform-settings.js';
import { Metrics } from './metrics.js';
import { Readiness } from './readiness.js';

/** Serves metrics and health on METRICS_PORT, apart from whatever port faces the public. */
@Injectable()
export class MonitoringServer implements OnApplicationBootstrap, OnApplicationShutdown {
  private readonly server = createServer((request, response) => {
    this.answer(request, response).catch(() => response.writeHead(500).end());
  });

  constructor(
    private readonly settings: MonitoringSettings,
    private readonly http: HttpSettings,
    private readonly metrics: Metrics,
    private readonly readiness: Readiness,
  ) {}

  get isOn(): boolean {
    return this.settings.port !== undefined;
  }

  async onApplicationBootstrap(): Promise<void> {
    if (!this.isOn) return;
    collectDefaultMetrics({ register: this.metrics.registry, eventLoopMonitoringPrecision: 100 });
    this.metrics.gauge('paybelt_ready', 'Whether a readiness check passes', ['check'], async (gauge) => {
      const { checks } = await this.readiness.report();
      for (const [check, result] of Object.entries(checks)) gauge.set({ check }, Number(result === 'up'));
    });
    this.server.listen(this.settings.port, this.http.host);
    await once(this.server, 'listening').catch(explainBindError('METRICS_PORT'));
  }

  onApplicationShutdown(): void {
    this.server.close();
    this.server.closeAllConnections();
  }

  private async answer(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const path = request.url?.split('?')[0];
    const json = (status: number, body: object): unknown =>
      response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
    if (path === '/metrics') {
      const text = await this.metrics.registry.metrics();
      response.writeHead(200, { 'content-type': this.metrics.registry.contentType }).end(text);
    } else if (path === '/health/ready') {
      const report = await this.readiness.report();
      json(report.status === 'ready' ? 200 : 503, report);
    } else if (path === '/health/live') json(200, { status: 'live' });
    else json(404, { paths: ['/metrics', '/health/live', '/health/ready'] });
  }
}
