import { Body, Delete, Get, HttpCode, Param, Post, Query, Req } from '@nestjs/common';
import { ApiConflictResponse, ApiNoContentResponse, ApiOkResponse, ApiOperation } from '@nestjs/swagger';
import type { FastifyRequest } from 'fastify';
import { Providers } from '#payments';
import { AdminController, ConflictError, type List, ListOf, noteInAudit, NotFoundError } from '#platform';
import { QueueInspector } from '#queue';
import { providerEventsQueue } from '#topology';
import { CountView } from './queues.dto.js';
import { PurgeDto, SubscriptionView, UnbindQuery } from './subscriptions.dto.js';

@AdminController('subscriptions')
export class SubscriptionsController {
  constructor(
    private readonly inspector: QueueInspector,
    private readonly providers: Providers,
  ) {}

  @Get()
  @ApiOperation({ summary: 'List the queues that are bound to an exchange' })
  @ApiOkResponse({ type: ListOf(SubscriptionView) })
  async list(): Promise<List<SubscriptionView>> {
    const subscriptions = await this.inspector.subscriptions();
    const own = this.providers.all.map(({ name }) => providerEventsQueue(name));
    const data = subscriptions.map(({ oldestAgeMs, readAt, ...rest }) => ({
      ...rest,
      oldest_age_ms: oldestAgeMs,
      as_of: String(readAt),
      own: own.includes(rest.queue),
    }));
    return { data };
  }

  @Post(':exchange/:queue/purge')
  @HttpCode(200)
  @ApiOperation({ summary: "Delete a subscription's waiting messages for good" })
  @ApiOkResponse({ type: CountView })
  @ApiConflictResponse({ description: "It is Paybelt's own, or more than `at_most` are waiting." })
  async purge(
    @Param('exchange') exchange: string,
    @Param('queue') queue: string,
    @Body() { as_of, at_most }: PurgeDto,
    @Req() request: FastifyRequest,
  ): Promise<CountView> {
    const { waiting } = await this.findForeign(exchange, queue);
    if (at_most != null && waiting > at_most) {
      throw new ConflictError(
        `${waiting} messages are waiting by now, not ${at_most}, so nothing was deleted`,
      );
    }
    const enqueuedUpTo = as_of ? Number(as_of) : undefined;
    const count = await this.inspector.purge(queue, { states: ['waiting'], enqueuedUpTo });
    noteInAudit(request, { deleted: count });
    return { count };
  }

  @Delete(':exchange/:queue')
  @HttpCode(204)
  @ApiOperation({ summary: 'End a subscription. A listener that still runs binds it again' })
  @ApiNoContentResponse({ description: 'It was unbound.' })
  @ApiConflictResponse({ description: "It is Paybelt's own." })
  async unbind(
    @Param('exchange') exchange: string,
    @Param('queue') queue: string,
    @Query() { purge }: UnbindQuery,
    @Req() request: FastifyRequest,
  ): Promise<void> {
    await this.findForeign(exchange, queue);
    const { deleted, deletedMessages } = await this.inspector.unbind(exchange, queue, {
      purge: purge === 'true',
    });
    noteInAudit(request, { queue_deleted: deleted, deleted: deletedMessages });
  }

  private async findForeign(exchange: string, queue: string): Promise<SubscriptionView> {
    const found = (await this.list()).data.find((each) => each.exchange === exchange && each.queue === queue);
    if (!found)
      throw new NotFoundError(`No queue "${queue}" is bound to "${exchange}"`, { quotesInput: true });
    if (found.own) throw new ConflictError(`Paybelt needs the subscription ${queue} for its own work`);
    return found;
  }
}
