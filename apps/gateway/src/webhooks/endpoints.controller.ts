import { Body, Delete, Get, HttpCode, Param, Patch, Post, Query } from '@nestjs/common';
import { ApiOperation } from '@nestjs/swagger';
import { AdminController, Problem } from '#platform';
import {
  type AttemptView,
  DeliveryLog,
  type DeliveryStory,
  type DeliveryView,
  EndpointLog,
  Endpoints,
  type EndpointView,
  type Page,
  Replayer,
} from '#webhooks';
import {
  CreateEndpointDto,
  DEFAULT_OVERLAP_SECONDS,
  DeliveryFilterDto,
  EVENT_ID,
  PageDto,
  ReplayDto,
  RotateSecretDto,
  UpdateEndpointDto,
} from './admin.dto.js';

const NO_DELIVERY = 'The endpoint has no delivery of this event';

@AdminController('endpoints')
export class EndpointsController {
  constructor(
    private readonly endpoints: Endpoints,
    private readonly endpointLog: EndpointLog,
    private readonly deliveryLog: DeliveryLog,
    private readonly replayer: Replayer,
  ) {}

  @ApiOperation({ summary: 'Register an endpoint. Only this answer shows its secret' })
  @Post()
  async create(@Body() fields: CreateEndpointDto): Promise<EndpointView & { secret: string }> {
    const { id, secret } = await this.endpoints.create(fields);
    return { ...(await this.show(id)), secret };
  }

  @ApiOperation({ summary: 'List the endpoints' })
  @Get()
  async list(): Promise<{ data: EndpointView[] }> {
    return { data: await this.endpointLog.list() };
  }

  @ApiOperation({ summary: 'Show an endpoint' })
  @Get(':id')
  async show(@Param('id') id: string): Promise<EndpointView> {
    const [view] = await this.endpointLog.list(id);
    if (!view) throw new Problem(404, 'No endpoint has this id');
    return view;
  }

  @ApiOperation({ summary: 'Change an endpoint' })
  @Patch(':id')
  async update(@Param('id') id: string, @Body() fields: UpdateEndpointDto): Promise<EndpointView> {
    await this.endpoints.update(await this.endpoints.get(id), fields);
    return this.show(id);
  }

  @ApiOperation({ summary: 'Delete an endpoint, with its deliveries' })
  @HttpCode(204)
  @Delete(':id')
  async remove(@Param('id') id: string): Promise<void> {
    await this.endpoints.remove(await this.endpoints.get(id));
  }

  @ApiOperation({ summary: 'Stop sending. Its events are kept' })
  @HttpCode(200)
  @Post(':id/disable')
  async disable(@Param('id') id: string): Promise<EndpointView> {
    await this.endpoints.disable(await this.endpoints.get(id));
    return this.show(id);
  }

  @ApiOperation({ summary: 'Send again, starting with all that it missed' })
  @HttpCode(200)
  @Post(':id/enable')
  async enable(@Param('id') id: string): Promise<EndpointView> {
    await this.endpoints.enable(await this.endpoints.get(id));
    return this.show(id);
  }

  @ApiOperation({ summary: 'Make a new secret. The old one signs too for a while' })
  @HttpCode(200)
  @Post(':id/rotate-secret')
  async rotate(
    @Param('id') id: string,
    @Body() rotation: RotateSecretDto,
  ): Promise<EndpointView & { secret: string }> {
    const overlap = rotation.overlap_seconds ?? DEFAULT_OVERLAP_SECONDS;
    const secret = await this.endpoints.rotateSecret(await this.endpoints.get(id), overlap);
    return { ...(await this.show(id)), secret };
  }

  @ApiOperation({ summary: 'Send an event of the type endpoint.test' })
  @HttpCode(202)
  @Post(':id/test')
  async test(@Param('id') id: string): Promise<{ event_id: string }> {
    return { event_id: await this.endpoints.sendTest(await this.endpoints.get(id)) };
  }

  @ApiOperation({ summary: 'Send one event again, or all since a time' })
  @HttpCode(202)
  @Post(':id/replay')
  async replay(
    @Param('id') id: string,
    @Body() { event_id, since, only_missed }: ReplayDto,
  ): Promise<{ id: string }> {
    if (!event_id === !since || (event_id && only_missed)) {
      throw new Problem(400, 'Send either event_id, or since with an optional only_missed');
    }
    const { seq } = await this.endpoints.get(id);
    if (since) await this.replayer.replaySince(seq, new Date(since.toUpperCase()), only_missed ?? false);
    else if (!(await this.replayer.replayOne(seq, event_id!))) throw new Problem(404, NO_DELIVERY);
    return { id };
  }

  @ApiOperation({ summary: "List an endpoint's deliveries" })
  @Get(':id/deliveries')
  async deliveries(@Param('id') id: string, @Query() filter: DeliveryFilterDto): Promise<Page<DeliveryView>> {
    return this.deliveryLog.deliveries((await this.endpoints.get(id)).seq, filter);
  }

  @ApiOperation({ summary: 'Show a delivery, with its body and attempts' })
  @Get(':id/deliveries/:event_id')
  async delivery(@Param('id') id: string, @Param('event_id') eventId: string): Promise<DeliveryStory> {
    const { seq } = await this.endpoints.get(id);
    const story = EVENT_ID.test(eventId) && (await this.deliveryLog.delivery(seq, eventId));
    if (!story) throw new Problem(404, NO_DELIVERY);
    return story;
  }

  @ApiOperation({ summary: "List an endpoint's attempts, newest first" })
  @Get(':id/attempts')
  async attempts(@Param('id') id: string, @Query() page: PageDto): Promise<Page<AttemptView>> {
    return this.deliveryLog.attempts((await this.endpoints.get(id)).seq, page);
  }
}
