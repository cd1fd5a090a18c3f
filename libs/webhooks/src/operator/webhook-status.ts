import { Injectable } from '@nestjs/common';
import { Clock, RedisQueueClient, StatusChecks, type SystemProblem } from '#platform';
import { WEBHOOKS_SHARE_OF_MEMORY } from '#topology';
import { COUNTED_PENDING, EndpointReader } from '../endpoints/endpoint-reader.js';
import { WebhookSources } from '../inbound/webhook-sources.js';
import { EndpointHealth } from './endpoint-health.js';

const LATE_SECONDS = 300;

/** Adds to the status the states in which webhooks are refused, or deliveries do not move. */
@Injectable()
export class WebhookStatus {
  constructor(
    private readonly queue: RedisQueueClient,
    private readonly sources: WebhookSources,
    private readonly endpoints: EndpointReader,
    private readonly health: EndpointHealth,
    private readonly clock: Clock,
    checks: StatusChecks,
  ) {
    checks.add(() => this.checkRoom());
    checks.add(() => this.checkEndpoints());
  }

  private async checkRoom(): Promise<SystemProblem[]> {
    if (this.sources.all().length === 0) return [];
    const servers = await this.queue.inspector.servers();
    const full = servers.find(
      ({ usedMemory, maxMemory }) => maxMemory > 0 && usedMemory > WEBHOOKS_SHARE_OF_MEMORY * maxMemory,
    );
    if (!full) return [];
    const percent = Math.floor((100 * full.usedMemory) / full.maxMemory);
    return [
      {
        kind: 'webhooks_refused',
        severity: 'critical',
        summary: `Redis has no room for webhooks: ${percent}% of its memory is used`,
        detail: `Above ${100 * WEBHOOKS_SHARE_OF_MEMORY}% on the server that holds their queue, incoming webhooks get 503, and not every sender tries again. Drain the longest queues, or raise maxmemory.`,
      },
    ];
  }

  private async checkEndpoints(): Promise<SystemProblem[]> {
    const all = await this.endpoints.all();
    const disabled = await this.endpoints.views(all.filter(({ status }) => status === 'disabled'));
    const problems = disabled
      .filter(({ pending }) => pending > 0)
      .map(({ id, pending, disabled_reason }): SystemProblem => ({
        kind: 'endpoint_disabled',
        severity: 'warning',
        summary: `The endpoint ${id} is disabled, with ${pending}${pending === COUNTED_PENDING ? ' or more' : ''} pending`,
        detail: `It gets nothing (reason: ${disabled_reason}), and its deliveries are kept. Enable it to send them, or delete it.`,
      }));
    const enabled = all.filter(({ status }) => status === 'enabled');
    for (const { id, failing_since } of enabled) {
      if (!failing_since || this.clock.now() - failing_since.getTime() < LATE_SECONDS * 1000) continue;
      problems.push({
        kind: 'endpoint_failing',
        severity: 'warning',
        summary: `Every call to the endpoint ${id} has failed since ${failing_since.toISOString()}`,
        detail:
          'Its deliveries are retried, and after 72 hours it is disabled. Its attempts say why the calls fail.',
      });
    }
    const overdue = await this.health.longestOverdueSeconds(enabled);
    if (overdue >= LATE_SECONDS) {
      problems.push({
        kind: 'deliveries_overdue',
        severity: 'warning',
        summary: `A delivery to an endpoint has been due for ${Math.floor(overdue / 60)} minutes`,
        detail:
          'Its receiver is slow or has asked for a pause, no processor runs, or no processor has the right SECRETS_KEY.',
      });
    }
    return problems;
  }
}
