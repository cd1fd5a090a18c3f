import { Body, Delete, Get, HttpCode, Param, Patch, Post, Query, Req, Res } from '@nestjs/common';
import {
  ApiAcceptedResponse,
  ApiCreatedResponse,
  ApiNoContentResponse,
  ApiOkResponse,
  ApiOperation,
  ApiResponse,
} from '@nestjs/swagger';
import type { FastifyReply, FastifyRequest } from 'fastify';
import {
  AdminController,
  InvalidInputError,
  type List,
  ListOf,
  noteInAudit,
  type Page,
  PageOf,
  PageQuery,
  parseTime,
} from '#platform';
import {
  AttemptView,
  DeliveryDetail,
  DeliveryReader,
  DeliveryView,
  EndpointReader,
  Endpoints,
  EndpointView,
  EndpointWithSecret,
  Replayer,
} from '#webhooks';
import {
  CreateEndpointDto,
  DEFAULT_OVERLAP_SECONDS,
  DeliveryFilterDto,
  EndpointReplayAnswer,
  EndpointReplayDto,
  RotateSecretDto,
  TestEventAnswer,
  UpdateEndpointDto,
} from './endpoints.dto.js';

const DISABLED = { status: 409, description: 'The endpoint is disabled' };

@AdminController('endpoints')
export class EndpointsController {
  constructor(
    private readonly endpoints: Endpoints,
    private readonly reader: EndpointReader,
    private readonly deliveryReader: DeliveryReader,
    private readonly replayer: Replayer,
  ) {}

  @ApiOperation({ summary: 'Register an endpoint. Only this answer shows its secret' })
  @ApiCreatedResponse({ type: EndpointWithSecret })
  @Post()
  async create(@Body() fields: CreateEndpointDto): Promise<EndpointWithSecret> {
    const { id, secret } = await this.endpoints.create(fields);
    return { ...(await this.show(id)), secret };
  }

  @ApiOperation({ summary: 'List the endpoints' })
  @ApiOkResponse({ type: ListOf(EndpointView) })
  @Get()
  async list(): Promise<List<EndpointView>> {
    return { data: await this.reader.views(await this.reader.all()) };
  }

  @ApiOperation({ summary: 'Show an endpoint' })
  @ApiOkResponse({ type: EndpointView })
  @Get(':id')
  async show(@Param('id') id: string): Promise<EndpointView> {
    const [view] = await this.reader.views([await this.reader.get(id)]);
    return view;
  }

  @ApiOperation({ summary: 'Change an endpoint' })
  @ApiOkResponse({ type: EndpointView })
  @ApiResponse({ status: 409, description: 'The endpoint no longer has the given revision' })
  @Patch(':id')
  async update(@Param('id') id: string, @Body() fields: UpdateEndpointDto): Promise<EndpointView> {
    await this.endpoints.update(await this.reader.get(id), fields);
    return this.show(id);
  }

  @ApiOperation({ summary: 'Delete an endpoint, with its deliveries' })
  @ApiNoContentResponse()
  @HttpCode(204)
  @Delete(':id')
  async remove(@Param('id') id: string, @Req() request: FastifyRequest): Promise<void> {
    const endpoint = await this.reader.get(id);
    const [{ url, pending }] = await this.reader.views([endpoint]);
    await this.endpoints.remove(endpoint);
    noteInAudit(request, { origin: new URL(url).origin, pending_dropped: pending });
  }

  @ApiOperation({ summary: 'Stop sending. Its events are kept' })
  @ApiOkResponse({ type: EndpointView })
  @HttpCode(200)
  @Post(':id/disable')
  async disable(@Param('id') id: string): Promise<EndpointView> {
    await this.endpoints.disable(await this.reader.get(id));
    return this.show(id);
  }

  @ApiOperation({ summary: 'Send again, starting with all that it missed' })
  @ApiOkResponse({ type: EndpointView })
  @HttpCode(200)
  @Post(':id/enable')
  async enable(@Param('id') id: string): Promise<EndpointView> {
    await this.endpoints.enable(await this.reader.get(id));
    return this.show(id);
  }

  @ApiOperation({ summary: 'Make a new secret. The old one signs too for a while' })
  @ApiOkResponse({ type: EndpointWithSecret })
  @HttpCode(200)
  @Post(':id/rotate-secret')
  async rotate(@Param('id') id: string, @Body() rotation: RotateSecretDto): Promise<EndpointWithSecret> {
    const overlap = rotation.overlap_seconds ?? DEFAULT_OVERLAP_SECONDS;
    const secret = await this.endpoints.rotateSecret(await this.reader.get(id), overlap);
    return { ...(await this.show(id)), secret };
  }

  @ApiOperation({ summary: 'Send an event of the type endpoint.test' })
  @ApiAcceptedResponse({ type: TestEventAnswer })
  @ApiResponse(DISABLED)
  @HttpCode(202)
  @Post(':id/test')
  async test(@Param('id') id: string): Promise<TestEventAnswer> {
    return { event_id: await this.replayer.sendTest(await this.reader.get(id)) };
  }

  @ApiOperation({ summary: 'Send one event again, or all since a time' })
  @ApiAcceptedResponse({ type: EndpointReplayAnswer })
  @ApiOkResponse({ type: EndpointReplayAnswer, description: 'There was nothing to replay' })
  @ApiResponse(DISABLED)
  @Post(':id/replay')
  async replay(
    @Param('id') id: string,
    @Body() { event_id, since, only_missed }: EndpointReplayDto,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<EndpointReplayAnswer> {
    if (!event_id === !since || (event_id && only_missed)) {
      throw new InvalidInputError('Send either event_id, or since with an optional only_missed');
    }
    const endpoint = await this.reader.get(id);
    const { count, more } = since
      ? await this.replayer.replaySince(endpoint, parseTime(since)!.time.toJSDate(), only_missed ?? false)
      : await this.replayer.replayOne(endpoint, event_id!);
    noteInAudit(reply.request, { queued: count });
    void reply.status(count > 0 || more ? 202 : 200);
    return { id, count, more, paused_until: (await this.show(id)).paused_until };
  }

  @ApiOperation({ summary: "List an endpoint's deliveries" })
  @ApiOkResponse({ type: PageOf(DeliveryView) })
  @Get(':id/deliveries')
  async deliveries(@Param('id') id: string, @Query() filter: DeliveryFilterDto): Promise<Page<DeliveryView>> {
    return this.deliveryReader.deliveries(await this.reader.get(id), filter);
  }

  @ApiOperation({ summary: 'Show a delivery, with its body and attempts' })
  @ApiOkResponse({ type: DeliveryDetail })
  @Get(':id/deliveries/:event_id')
  async delivery(@Param('id') id: string, @Param('event_id') eventId: string): Promise<DeliveryDetail> {
    return this.deliveryReader.delivery(await this.reader.get(id), eventId);
  }

  @ApiOperation({ summary: "List an endpoint's attempts, newest first" })
  @ApiOkResponse({ type: PageOf(AttemptView) })
  @Get(':id/attempts')
  async attempts(@Param('id') id: string, @Query() page: PageQuery): Promise<Page<AttemptView>> {
    return this.deliveryReader.attempts(await this.reader.get(id), page);
  }
}
