import { Injectable } from '@nestjs/common';
import { ApiProperty } from '@nestjs/swagger';
import { Database, NotFoundError, type Page, type PageQuery, readKeysetPage } from '#platform';
import { fromTenThousandths, toTenThousandths } from '../model/money.js';
import { MOVEMENT_KINDS, type MovementKind, Payout } from './entities.js';

export class PayoutView {
  @ApiProperty({ description: "The provider's id of the payout" }) id!: string;
  @ApiProperty() provider!: string;
  @ApiProperty({ example: '5000.2500' }) amount!: string;
  @ApiProperty() currency!: string;
  @ApiProperty({ format: 'date-time' }) arrived_at!: string;

  @ApiProperty({
    type: 'object',
    description: 'What its movements add up to, by kind',
    properties: Object.fromEntries(MOVEMENT_KINDS.map((kind) => [kind, { type: 'string' }])),
    required: [...MOVEMENT_KINDS],
    selfRequired: true,
  })
  sums!: Record<MovementKind, string>;

  @ApiProperty({ example: '0.0000', description: '`amount` less the sums' }) unexplained!: string;
}

@Injectable()
export class Payouts {
  constructor(private readonly database: Database) {}

  /** Newest first. */
  async page(query: PageQuery): Promise<Page<PayoutView>> {
    const { data, next_cursor } = await this.database.run((manager) =>
      readKeysetPage(manager.createQueryBuilder(Payout, 'payout'), query, ['arrived_at', 'number']),
    );
    return { data: data.map(toView), next_cursor };
  }

  async get(id: string): Promise<PayoutView> {
    const payout = await this.database.run((manager) =>
      manager.findOneBy(Payout, { provider_id: id.trim() }),
    );
    if (!payout) throw new NotFoundError('No payout has this id');
    return toView(payout);
  }
}

function toView({ provider_id, provider, amount, currency, arrived_at, sums }: Payout): PayoutView {
  const explained = Object.values(sums).reduce((sum, each) => sum + toTenThousandths(each), 0n);
  return {
    id: provider_id,
    provider,
    amount,
    currency,
    arrived_at: arrived_at.toISOString(),
    sums: Object.fromEntries(
      MOVEMENT_KINDS.map((kind) => [kind, sums[kind] ?? '0.0000']),
    ) as PayoutView['sums'],
    unexplained: fromTenThousandths(toTenThousandths(amount) - explained),
  };
}
