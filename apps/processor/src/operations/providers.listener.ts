import { Controller, type OnModuleInit } from '@nestjs/common';
import { Ctx, EventPattern, Payload } from '@nestjs/microservices';
import {
  CONCURRENCY_PREFIX,
  concurrencyOf,
  OperationRunner,
  type PaymentProvider,
  ProviderReports,
  Providers,
  ProviderSettings,
  RATE_LIMIT_PREFIX,
  snoozeIfLocked,
} from '#payments';
import { type ListenerOptions, type QueueContext, RedisQueueServer, reportUnknownMembers } from '#platform';
import {
  chargesQueue,
  type OperationMessage,
  providerEventsQueue,
  type StoredWebhook,
  WEBHOOKS_EXCHANGE,
} from '#topology';

const OPERATIONS = chargesQueue('provider');
const EVENTS = providerEventsQueue('provider');

const TIME_FOR_DATABASE_MS = 120_000;

/** Which providers exist is known only at the start, so each listener here stands for one queue of each provider. */
@Controller()
export class ProvidersListener implements OnModuleInit {
  private readonly byQueue = new Map<string, PaymentProvider>();

  constructor(
    private readonly server: RedisQueueServer,
    private readonly settings: ProviderSettings,
    private readonly providers: Providers,
    private readonly runner: OperationRunner,
    private readonly reports: ProviderReports,
  ) {}

  onModuleInit(): void {
    const operations: Record<string, ListenerOptions> = {};
    const events: Record<string, ListenerOptions> = {};
    for (const provider of this.providers.all) {
      const { name, webhookTopics: topics = [`${name}.#`] } = provider;
      this.byQueue.set(chargesQueue(name), provider).set(providerEventsQueue(name), provider);
      operations[chargesQueue(name)] = this.operationOptions(name);
      if (provider.parseWebhook) {
        const timeout = this.settings.timeoutMs + TIME_FOR_DATABASE_MS;
        events[providerEventsQueue(name)] = { exchange: WEBHOOKS_EXCHANGE, topics, timeout };
      }
    }
    this.server.expand(OPERATIONS, operations);
    this.server.expand(EVENTS, events);

    const names = this.providers.all.map(({ name }) => name);
    reportUnknownMembers(CONCURRENCY_PREFIX, this.settings.concurrency.keys(), names);
    reportUnknownMembers(RATE_LIMIT_PREFIX, this.settings.rateLimits.keys(), names);
  }

  @EventPattern<string>(OPERATIONS)
  run(@Payload() message: OperationMessage, @Ctx() context: QueueContext): Promise<unknown> {
    return snoozeIfLocked(
      context.message,
      this.runner.run(this.byQueue.get(context.queue)!, message, context),
    );
  }

  @EventPattern<string>(EVENTS)
  applyWebhook(@Payload() webhook: StoredWebhook, @Ctx() { queue, message }: QueueContext): Promise<unknown> {
    return snoozeIfLocked(message, this.reports.applyWebhook(this.byQueue.get(queue)!, webhook, message));
  }

  private operationOptions(provider: string): ListenerOptions {
    const concurrency = concurrencyOf(this.settings, provider);
    const perSecond = this.settings.rateLimits.get(provider);
    return {
      concurrency,
      ...(perSecond && { rateLimit: { max: perSecond, per: 1000 } }),
      // A turn may wait behind all others at the slowest pace of one a second, and then check and send.
      timeout: concurrency * 1000 + 2 * this.settings.timeoutMs + TIME_FOR_DATABASE_MS,
      // A restore can make a finished turn due again, so a message's id is known only while it waits.
      dedupeWindow: 0,
    };
  }
}
