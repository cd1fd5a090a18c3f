import { Injectable } from '@nestjs/common';
import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { IsOptional, IsString } from 'class-validator';
import { In } from 'typeorm';
import { Database, type Page, PageQuery, readKeysetPage } from '#platform';
import { disputeViews, DisputeView } from '../model/disputes.js';
import { Payment } from '../model/payment.entity.js';
import { DisputeRow } from './entities.js';

export class DisputeQuery extends PageQuery {
  @ApiPropertyOptional({ example: 'needs_response' })
  @IsOptional()
  @IsString()
  status?: string;
}

export class ListedDispute extends DisputeView {
  @ApiProperty() payment!: string;
  @ApiProperty({ type: String, nullable: true }) provider!: string | null;
  @ApiProperty({ format: 'date-time', description: 'When Paybelt learned of it' }) opened_at!: string;
}

@Injectable()
export class DisputeLists {
  constructor(private readonly database: Database) {}

  /** Newest first. */
  page({ status, ...page }: DisputeQuery): Promise<Page<ListedDispute>> {
    return this.database.run(async (manager) => {
      const query = manager
        .createQueryBuilder(DisputeRow, 'dispute')
        .where(status ? { status: status.trim() } : {});
      const { data, next_cursor } = await readKeysetPage(query, page, [
        'opened_at',
        'payment_id',
        'sequence',
      ]);
      const payments = await manager.find(Payment, {
        select: { payment_id: true, id: true, provider: true, currency: true, dispute: true },
        where: { payment_id: In(data.map(({ payment_id }) => payment_id)) },
      });
      const byRow = new Map(payments.map((payment) => [payment.payment_id, payment]));
      const toView = ({ payment_id, provider_id, opened_at }: DisputeRow): ListedDispute => {
        const payment = byRow.get(payment_id)!;
        const dispute = disputeViews(payment).disputes.find(({ id }) => id === provider_id)!;
        return {
          ...dispute,
          payment: payment.id,
          provider: payment.provider,
          opened_at: opened_at.toISOString(),
        };
      };
      return { data: data.map(toView), next_cursor };
    });
  }
}
