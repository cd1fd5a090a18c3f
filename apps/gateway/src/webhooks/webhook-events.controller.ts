import { Controller, Get, Header, Param, Query, StreamableFile } from '@nestjs/common';
import { ApiOkResponse, ApiOperation, ApiResponse, ApiTags } from '@nestjs/swagger';
import { type ApiClient, CurrentClient, DEFAULT_PAGE_SIZE, Needs } from '#platform';
import { MAX_WEBHOOK_BYTES } from '#topology';
import { cleanTopic, hideClientSecrets, WebhookLog, WebhookReader } from '#webhooks';
import { WebhookEventPage, WebhookEventQuery } from './webhooks.dto.js';

/** For a service that polls for received webhooks. Only an `admin` sees the client secrets in them. */
@ApiTags('Webhooks')
@Controller('webhook-events')
export class WebhookEventsController {
  constructor(
    private readonly log: WebhookLog,
    private readonly reader: WebhookReader,
  ) {}

  @ApiOperation({ summary: 'Read the received webhooks, oldest first' })
  @ApiOkResponse({ type: WebhookEventPage })
  @ApiResponse({ status: 503, description: 'MySQL is down' })
  @Needs('read_webhooks')
  @Get()
  async list(
    @Query() { after = '0', limit = DEFAULT_PAGE_SIZE, topic = '#' }: WebhookEventQuery,
    @CurrentClient() { role }: ApiClient,
  ): Promise<WebhookEventPage> {
    const { webhooks, cursor, hasMore } = await this.log.page(after, topic.split(',').map(cleanTopic), limit);
    const show = (text: string | null): string | null =>
      text && role !== 'admin' ? hideClientSecrets(text) : text;
    const data = webhooks.map((webhook) => ({
      ...webhook,
      query: show(webhook.query),
      body: show(webhook.body),
    }));
    return { data, next_cursor: cursor, has_more: hasMore };
  }

  @ApiOperation({ summary: 'Download a body that is too large for a page, or is not UTF-8' })
  @ApiOkResponse({
    content: { 'application/octet-stream': { schema: { type: 'string', format: 'binary' } } },
  })
  @ApiResponse({ status: 409, description: 'The body was erased when its payment was redacted' })
  @Needs('read_webhooks')
  @Header('x-content-type-options', 'nosniff')
  @Get(':id/body')
  async body(@Param('id') id: string, @CurrentClient() { role }: ApiClient): Promise<StreamableFile> {
    const { body } = await this.reader.getUnredacted(id, MAX_WEBHOOK_BYTES);
    // Latin-1 gives each byte a character, so all other bytes come back as they were.
    const shown = role === 'admin' ? body : Buffer.from(hideClientSecrets(body.toString('latin1')), 'latin1');
    return new StreamableFile(shown, { disposition: 'attachment' });
  }
}
