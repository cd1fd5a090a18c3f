import { Injectable, type OnModuleInit } from '@nestjs/common';
import { Charger, ChargeSchedule, Providers, STRIPE, StripeEvents } from '#payments';
import { type ListenerOptions, type QueueContext, RedisQueueServer, Settings } from '#platform';
import {
  type ChargeMessage,
  chargesQueue,
  type StoredWebhook,
  STRIPE_EVENTS_BINDING,
  STRIPE_EVENTS_QUEUE,
} from '#topology';

const TIME_FOR_DATABASE_MS = 60_000;

/** Resolves to how long its message is to snooze, if at all. */
type Step<Message> = (message: Message, snoozes: number) => Promise<number | undefined>;

/** Which providers exist is known only from the settings, so their listeners cannot be decorators. */
@Injectable()
export class ProviderListeners implements OnModuleInit {
  constructor(
    private readonly server: RedisQueueServer,
    private readonly settings: Settings,
    private readonly providers: Providers,
    private readonly schedule: ChargeSchedule,
    private readonly charger: Charger,
    private readonly stripeEvents: StripeEvents,
  ) {}

  onModuleInit(): void {
    for (const provider of this.providers.all) {
      this.listen<ChargeMessage>(
        chargesQueue(provider.name),
        this.chargeOptions(provider.name),
        (message, snoozes) => this.charger.advance(provider, message, snoozes),
      );
    }
    if (this.providers.named(STRIPE)) {
      this.listen<StoredWebhook>(STRIPE_EVENTS_QUEUE, STRIPE_EVENTS_BINDING, (webhook, snoozes) =>
        this.stripeEvents.settle(webhook, snoozes),
      );
    }
  }

  private chargeOptions(provider: string): ListenerOptions {
    const suffix = provider.toUpperCase();
    const perSecond = this.settings.integer(`PROVIDER_RATE_LIMIT_${suffix}`, {});
    return {
      concurrency: this.settings.integer(`PROVIDER_CONCURRENCY_${suffix}`, { default: 100 }),
      ...(perSecond && { rateLimit: { max: perSecond, per: 1000 } }),
      // One step can be a check and then a charge.
      timeout: 2 * this.schedule.timeoutMs + TIME_FOR_DATABASE_MS,
      // The row says whether a payment is done, so an id need be known only while its message waits.
      dedupeWindow: 0,
    };
  }

  private listen<Message>(queue: string, options: ListenerOptions, step: Step<Message>): void {
    const handler = async (message: Message, context: QueueContext): Promise<void> => {
      const delay = await step(message, context.message.snoozes);
      if (delay !== undefined) context.snooze(delay);
    };
    this.server.addHandler(queue, handler, true, { ...options });
  }
}
