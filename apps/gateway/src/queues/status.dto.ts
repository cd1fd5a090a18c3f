import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { IsIn, IsOptional, IsString } from 'class-validator';

export class SystemProblemView {
  @ApiProperty({ example: 'no_processor', description: 'Stable, for programs.' }) kind!: string;
  @ApiProperty({ enum: ['critical', 'warning'] }) severity!: 'critical' | 'warning';
  @ApiProperty({ example: 'MySQL is down.' }) summary!: string;
  @ApiProperty({ description: 'What it means, and what to do.' }) detail!: string;
}

class KeptCommitsView {
  @ApiProperty({ type: Date, nullable: true, description: 'A loss of MySQL back to this time would heal.' })
  since!: Date | null;
  @ApiProperty() bytes!: number;
}

export class SystemStatusView {
  @ApiProperty({ type: [SystemProblemView], description: 'The critical ones first. Empty if all is well.' })
  problems!: SystemProblemView[];
  @ApiProperty({ description: 'The processors that store payments.' }) processors!: number;
  @ApiProperty({ type: KeptCommitsView, nullable: true, description: 'Null if Redis cannot be read.' })
  kept_commits!: KeptCommitsView | null;
}

export const HISTORY_PERIODS = ['hour', 'day'] as const;
export type HistoryPeriod = (typeof HISTORY_PERIODS)[number];

export class HistoryQuery {
  @ApiPropertyOptional({ enum: HISTORY_PERIODS, default: 'hour' })
  @IsOptional()
  @IsIn(HISTORY_PERIODS)
  period?: HistoryPeriod;

  @ApiPropertyOptional({ description: 'Without it, all queues together.' })
  @IsOptional()
  @IsString()
  queue?: string;
}

const figure = (description: string): PropertyDecorator =>
  ApiProperty({ type: Number, nullable: true, description: `${description} Null where it is not known.` });

export class HistoryPointView {
  @ApiProperty() at!: Date;
  @figure('Messages enqueued a second.') intake!: number | null;
  @figure('Messages finished a second.') throughput!: number | null;
  @figure('The most messages seen waiting or running.') backlog!: number | null;
  @figure('The greatest age seen among them.') oldest_age_ms!: number | null;
}
