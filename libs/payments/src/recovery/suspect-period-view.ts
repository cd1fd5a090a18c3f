import { ApiProperty } from '@nestjs/swagger';
import type { Providers } from '../providers/providers.js';
import { type Loss, LOSS_CAUSES } from '../storage/commits/kept-commits.js';
import type { SuspectPeriod } from './suspect-period.entity.js';

const TIME = { type: String, format: 'date-time' };

export class SuspectPeriodView {
  @ApiProperty({ example: 'sp_mqz3k1ab2_1' })
  id!: string;

  @ApiProperty({ ...TIME, description: 'The last commit that is known to be intact' })
  from!: string;

  @ApiProperty({ ...TIME, description: 'Nothing that was stored after this is lost' })
  to!: string;

  @ApiProperty({ enum: LOSS_CAUSES })
  cause!: Loss['cause'];

  @ApiProperty({ type: String, nullable: true, description: 'Null for what no provider lists' })
  provider!: string | null;

  @ApiProperty({ ...TIME, nullable: true })
  closed_at!: string | null;

  @ApiProperty({ type: String, nullable: true, description: 'What is still to do. Null once it is closed' })
  to_do!: string | null;
}

export function toSuspectPeriodView(period: SuspectPeriod, providers: Providers): SuspectPeriodView {
  const { id, cause, provider, starts_at, ends_at, closed_at } = period;
  const [from, to] = [starts_at.toISOString(), ends_at.toISOString()];
  const closed = closed_at?.toISOString() ?? null;
  return { id, from, to, cause, provider, closed_at: closed, to_do: closed ? null : toDo(period, providers) };
}

function toDo({ id, cause, provider, starts_at, ends_at }: SuspectPeriod, providers: Providers): string {
  const times = `from ${starts_at.toISOString()} to ${ends_at.toISOString()}`;
  const close = `Then run "paybelt suspect-periods close ${id}".`;
  if (cause === 'webhooks_lost') return `Have the webhooks that came ${times} sent again. ${close}`;
  const resend =
    `Have the payments, captures, cancels, refunds and webhooks that were accepted ${times}, or were still ` +
    'queued at the start of that time, sent again under the same keys.';
  if (provider === null) return `${resend} Check the webhook endpoints that were changed then. ${close}`;

  const start = cause === 'redis_lost_data' ? `${resend} ` : '';
  const meanwhile = `Until then, ${provider} is asked before any money moves.`;
  return providers.named(provider)?.list
    ? `${start}Paybelt compares the time ${times} with the list of ${provider} once that is complete, and then closes this period. ${meanwhile}`
    : `${start}Compare the charges and refunds ${times} with the records of ${provider}, which has no list. ${close} ` +
        `${meanwhile} What it cannot look up is not sent.`;
}
