import type { EntityManager } from 'typeorm';
import { Payment } from '../model/payment.entity.js';
import type { ListedPeriod } from '../model/provider.js';
import type { SuspectPeriod } from '../recovery/suspect-period.entity.js';

/** The provider's clock may differ from ours. */
const CLOCK_MARGIN_MS = 5 * 60_000;

/** The time of which a provider must have listed everything before a suspect period can be closed. */
export function timeToCover({ starts_at, opened_at }: SuspectPeriod): ListedPeriod {
  return {
    from: new Date(Math.max(0, +starts_at - CLOCK_MARGIN_MS)),
    to: new Date(+opened_at + CLOCK_MARGIN_MS),
  };
}

/** A list goes by when a charge was created, so a lost capture or cancel shows under the day of its authorization. */
export async function timeToCompare(manager: EntityManager, period: SuspectPeriod): Promise<ListedPeriod> {
  const { from, to } = timeToCover(period);
  const oldest = await manager.findOne(Payment, {
    select: { payment_id: true, payment_date: true },
    where: { status: 'authorized', provider: period.provider! },
    order: { payment_date: 'ASC' },
  });
  return { from: new Date(Math.min(+from, +(oldest?.payment_date ?? Infinity) - CLOCK_MARGIN_MS)), to };
}
