import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { IsIn, IsInt, IsOptional, Matches, Min } from 'class-validator';

export class SubscriptionView {
  @ApiProperty() exchange!: string;
  @ApiProperty() queue!: string;
  @ApiProperty({ type: [String] }) topics!: string[];
  @ApiProperty({ description: 'It feeds a plain list, whose readers cannot be seen.' }) plain!: boolean;
  @ApiProperty({ description: 'It ends with the process that made it.' }) private!: boolean;
  @ApiProperty({ description: 'Paybelt needs it, so it cannot be purged or unbound.' }) own!: boolean;
  @ApiProperty() waiting!: number;
  @ApiProperty() oldest_age_ms!: number;
  @ApiProperty() dead!: number;
  @ApiProperty() consumers!: number;
  @ApiProperty({ description: 'An estimate of the memory that it takes in Redis.' }) bytes!: number;
  @ApiProperty({
    description: 'It has used its share of Redis, and gets the rest from MySQL once it has room.',
  })
  full!: boolean;
  @ApiProperty({ description: 'Names the messages that were counted, for a purge.' }) as_of!: string;
}

export class PurgeDto {
  @ApiPropertyOptional({
    type: String,
    description: 'From the list. Messages that came later are left alone.',
  })
  @IsOptional()
  @Matches(/^\d{1,15}$/, { message: 'as_of must be the as_of of the subscription' })
  as_of?: string | null;

  @ApiPropertyOptional({
    type: 'integer',
    description: 'Nothing is deleted if more than this many are waiting.',
  })
  @IsOptional()
  @Min(0)
  @IsInt()
  at_most?: number | null;
}

export class UnbindQuery {
  @ApiPropertyOptional({
    enum: ['true', 'false'],
    description: 'Also deletes the queue, unless another exchange feeds it.',
  })
  @IsOptional()
  @IsIn(['true', 'false'])
  purge?: 'true' | 'false';
}
