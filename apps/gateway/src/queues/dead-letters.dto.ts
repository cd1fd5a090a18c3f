import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { ArrayMaxSize, ArrayNotEmpty, Equals, IsArray, IsOptional, IsString, Matches } from 'class-validator';
import { PageQuery } from '#platform';

const IsCause = (): PropertyDecorator =>
  Matches(/^[0-9a-f]{1,40}$/, { message: "cause must be one of the queue's causes" });

export class DeadLetterQuery extends PageQuery {
  @ApiPropertyOptional({ description: 'Only letters of this cause.' })
  @IsOptional()
  @IsCause()
  cause?: string;
}

/** Exactly one of `ids`, `cause` and `all`. */
export class DeadLetterChoiceDto {
  @ApiPropertyOptional({ type: [String], maxItems: 1000 })
  @IsOptional()
  @IsString({ each: true })
  @ArrayMaxSize(1000)
  @ArrayNotEmpty()
  @IsArray()
  ids?: string[] | null;

  @ApiPropertyOptional({ type: String })
  @IsOptional()
  @IsCause()
  cause?: string | null;

  @ApiPropertyOptional({ type: Boolean, enum: [true] })
  @IsOptional()
  @Equals(true)
  all?: true | null;

  @ApiPropertyOptional({
    type: String,
    description: 'From the causes. Letters that came later are left alone.',
  })
  @IsOptional()
  @IsString()
  as_of?: string | null;
}

class CauseView {
  @ApiProperty() cause!: string;
  @ApiProperty() label!: string;
  @ApiProperty({ description: 'The label is only the start of the error.' }) label_cut!: boolean;
  @ApiProperty() count!: number;
}

export class CauseSummaryView {
  @ApiProperty({ type: [CauseView], description: 'The largest groups.' }) data!: CauseView[];
  @ApiProperty({ description: 'There are at least this many groups.' }) total_causes!: number;
  @ApiProperty() dead!: number;
  @ApiProperty({ description: 'Names the letters that were counted, for a replay or a discard.' })
  as_of!: string;
}

class DeadLetterErrorView {
  @ApiProperty() name!: string;
  @ApiProperty() message!: string;
  @ApiPropertyOptional() stack?: string;
  @ApiPropertyOptional({ description: 'The message or the stack was too long to keep whole.' }) cut?: boolean;
}

export class DeadLetterView {
  @ApiProperty() id!: string;
  @ApiProperty() failed_at!: Date;
  @ApiProperty() enqueued_at!: Date;
  @ApiProperty() attempts!: number;
  @ApiProperty() error!: DeadLetterErrorView;
  @ApiProperty() cause!: string;
  @ApiProperty() bytes!: number;
  @ApiProperty({ description: 'The first 4 kB of the payload, as text.' }) preview!: string;
  @ApiProperty() preview_cut!: boolean;
  @ApiProperty({ description: 'The payload was too large to keep, so it cannot be replayed.' })
  payload_lost!: boolean;
}
