import { Injectable } from '@nestjs/common';
import { Database, parsePeriod } from '#platform';
import { readSums } from '../totals/read-sums.js';
import { groupFilterSql, indexFor, matchesSql } from './movement-filter.js';
import { MOVEMENT_SUMS, movementRowsSql } from './movement-sources.js';
import type { MovementSumsQuery, MovementSumView } from './movements.dto.js';

@Injectable()
export class MovementSums {
  constructor(private readonly database: Database) {}

  /** Always by currency too, and newest first. Without a period, of all movements. */
  async read({ group_by: chosen = [], ...filter }: MovementSumsQuery): Promise<MovementSumView[]> {
    const groupBy = MOVEMENT_SUMS.groups.filter(
      (group) => group === 'currency' || chosen.some((each) => each === group),
    );
    const index = indexFor(filter);
    const rows = await readSums(this.database, MOVEMENT_SUMS, {
      period: parsePeriod(filter),
      unit: (['day', 'month'] as const).find((unit) => chosen.includes(unit)) ?? 'period',
      groupBy,
      where: groupFilterSql(filter) || undefined,
      // No sums are kept by payment or by payout.
      onlyRows:
        index === 'by_time'
          ? undefined
          : (interval) => movementRowsSql(index, interval, (source) => matchesSql(source, filter)),
    });
    return rows.map((row) => ({
      ...(chosen.includes('day') && { day: row.label }),
      ...(chosen.includes('month') && { month: row.label.slice(0, 'YYYY-MM'.length) }),
      ...(Object.fromEntries(groupBy.map((group) => [group, row[group] || null])) as {
        currency: string | null;
      }),
      count: Number(row.movements),
      amount: row.amount,
    }));
  }
}
