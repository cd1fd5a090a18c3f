import { Get, Header, HttpCode, Param, Post, Query, StreamableFile } from '@nestjs/common';
import { ApiOperation } from '@nestjs/swagger';
import { AdminController, Problem } from '#platform';
import {
  DeliveryLog,
  type DeliveryStory,
  MAX_PAGE_SIZE,
  type Page,
  WebhookSources,
  WEBHOOK_ID,
  type WebhookDetail,
  WebhookLog,
  WebhookPublisher,
  type WebhookView,
} from '#webhooks';
import { PAYMENT_ID, WebhookFilterDto } from './admin.dto.js';

interface SourceView {
  name: string;
  scheme: string;
  path: string;
  secrets: number;
  last_received_at: Date | null;
}

@AdminController('webhooks')
export class WebhooksController {
  constructor(
    private readonly received: WebhookLog,
    private readonly sent: DeliveryLog,
    private readonly publisher: WebhookPublisher,
    private readonly sources: WebhookSources,
  ) {}

  @ApiOperation({ summary: 'List the configured sources' })
  @Get('sources')
  async listSources(): Promise<{ data: SourceView[] }> {
    const views = this.sources.all().map(async ({ name, scheme, secrets }) => {
      const [newest] = (await this.received.list({ source: name, limit: 1 })).data;
      const last_received_at = newest?.received_at ?? null;
      return {
        name,
        scheme: scheme.name,
        path: `/webhooks/${name}`,
        secrets: secrets.length,
        last_received_at,
      };
    });
    return { data: await Promise.all(views) };
  }

  @ApiOperation({ summary: 'List received webhooks, newest first' })
  @Get('deliveries')
  list(@Query() filter: WebhookFilterDto): Promise<Page<WebhookView>> {
    if (!filter.source && (filter.event_type || filter.delivery_id)) {
      throw new Problem(400, 'event_type and delivery_id are filters within a source: name the source too');
    }
    return this.received.list(filter);
  }

  @ApiOperation({ summary: 'Show a received webhook, with its headers and the start of its body' })
  @Get('deliveries/:id')
  show(@Param('id') id: string): Promise<WebhookDetail> {
    return withWebhook(id, () => this.received.find(id));
  }

  @ApiOperation({ summary: "Download a received webhook's exact bytes" })
  @Header('x-content-type-options', 'nosniff')
  @Get('deliveries/:id/body')
  async body(@Param('id') id: string): Promise<StreamableFile> {
    return new StreamableFile(await withWebhook(id, () => this.received.body(id)), {
      disposition: 'attachment',
    });
  }

  @ApiOperation({ summary: 'Publish a received webhook to its listeners again' })
  @HttpCode(202)
  @Post('deliveries/:id/replay')
  async replay(@Param('id') id: string): Promise<{ id: string; queues: string[] }> {
    return { id, queues: await withWebhook(id, () => this.publisher.replay(id.toLowerCase())) };
  }

  @ApiOperation({ summary: 'List the webhooks received and sent about one payment' })
  @Get('payments/:id')
  async ofPayment(@Param('id') id: string): Promise<{ received: WebhookView[]; sent: DeliveryStory[] }> {
    if (!PAYMENT_ID.test(id)) throw new Problem(404, 'No payment has this id');
    const [received, sent] = await Promise.all([
      this.received.list({ payment_id: id, limit: MAX_PAGE_SIZE }),
      this.sent.ofPayment(id),
    ]);
    return { received: received.data, sent };
  }
}

async function withWebhook<Result>(id: string, read: () => Promise<Result | undefined>): Promise<Result> {
  const result = WEBHOOK_ID.test(id) ? await read() : undefined;
  if (result === undefined) throw new Problem(404, 'No stored webhook has this id');
  return result;
}
