import { Delete, Get, HttpCode, Param, Post, Res } from '@nestjs/common';
import {
  ApiAcceptedResponse,
  ApiNoContentResponse,
  ApiOkResponse,
  ApiOperation,
  ApiResponse,
} from '@nestjs/swagger';
import type { FastifyReply } from 'fastify';
import { PaymentFinder, type PaymentView, RedactionRequests, RestoreWatch } from '#payments';
import { AdminController, Needs } from '#platform';
import { ApiPreferWait, preferredWaitMs } from './prefer-wait.js';
import { PendingRedaction, RestoreStatus, StoredPayment } from './responses.js';

const DEFAULT_REDACTION_WAIT_MS = 2000;

@AdminController('payments')
export class PaymentsAdminController {
  constructor(
    private readonly finder: PaymentFinder,
    private readonly redactions: RedactionRequests,
    private readonly restoreWatch: RestoreWatch,
  ) {}

  @Post(':id/redact')
  @Needs('redact')
  @HttpCode(200)
  @ApiOperation({ summary: 'Erase the payer from a payment and from every copy of it' })
  @ApiPreferWait()
  @ApiOkResponse({ type: StoredPayment, description: 'The payer is erased' })
  @ApiAcceptedResponse({ type: PendingRedaction, description: 'The payer will be erased; watch redacted_at' })
  @ApiResponse({ status: 404, description: 'No payment has this id' })
  async redact(
    @Param('id') text: string,
    @Res({ passthrough: true }) reply: FastifyReply,
  ): Promise<PaymentView | PendingRedaction> {
    const payment = await this.finder.get(text, reply.request.client);
    const redacted = await this.redactions.request(
      payment,
      preferredWaitMs(reply.request) || DEFAULT_REDACTION_WAIT_MS,
    );
    if (redacted) return redacted;
    reply.status(202);
    return { id: payment.id, status: payment.status };
  }

  @Get('restore-notice')
  @ApiOperation({ summary: 'Show whether MySQL has lost commits, by a restore or a failover' })
  @ApiOkResponse({ type: RestoreStatus })
  async restoreNotice(): Promise<RestoreStatus> {
    return { notice: await this.restoreWatch.notice() };
  }

  @Delete('restore-notice')
  @HttpCode(204)
  @ApiOperation({ summary: 'Dismiss the notice that MySQL has lost commits' })
  @ApiNoContentResponse()
  dismissRestoreNotice(): Promise<void> {
    return this.restoreWatch.dismiss();
  }
}
