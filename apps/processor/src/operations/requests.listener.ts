import { Controller } from '@nestjs/common';
import { Ctx, EventPattern } from '@nestjs/microservices';
import { RequestRecorder, snoozeIfLocked } from '#payments';
import type { QueueContext } from '#platform';
import {
  OPERATION_REQUESTS_QUEUE,
  type OperationRequest,
  PAYMENT_RESOLUTIONS_QUEUE,
  type PaymentResolution,
} from '#topology';

/** Past the database's own limits, so that a silent MySQL counts as an outage and not as an attempt. */
const TIMEOUT_MS = 120_000;

@Controller()
export class RequestsListener {
  constructor(private readonly recorder: RequestRecorder) {}

  @EventPattern(OPERATION_REQUESTS_QUEUE, {
    concurrency: 500,
    timeout: TIMEOUT_MS,
    // MySQL holds a refund's key once it is stored. If Redis did too, it would hide a resend after a restore.
    dedupeWindow: 0,
  })
  record(@Ctx() { message }: QueueContext<OperationRequest>): Promise<unknown> {
    return snoozeIfLocked(message, this.recorder.record(message));
  }

  @EventPattern(PAYMENT_RESOLUTIONS_QUEUE, { timeout: TIMEOUT_MS })
  resolve(@Ctx() { message }: QueueContext<PaymentResolution>): Promise<unknown> {
    return snoozeIfLocked(message, this.recorder.resolve(message.data));
  }
}
