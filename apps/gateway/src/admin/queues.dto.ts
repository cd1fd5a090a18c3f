import { ApiProperty, ApiPropertyOptional } from '@nestjs/swagger';
import { ArrayMaxSize, ArrayNotEmpty, Equals, IsArray, IsOptional, IsString, Matches } from 'class-validator';
import { PageQuery } from './page.dto.js';

const IsCause = (): PropertyDecorator =>
  Matches(/^[0-9a-f]{1,40}$/, { message: "cause must be one of the queue's causes" });

export class DeadLetterQuery extends PageQuery {
  @ApiPropertyOptional({ description: 'Only letters of this cause.' })
  @IsOptional()
  @IsCause()
  cause?: string;
}

/** Exactly one of the three. */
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
}

class ConsumerView {
  @ApiProperty() id!: string;
  @ApiProperty({ description: 'Messages that it is running.' }) active!: number;
}

export class QueueView {
  @ApiProperty() queue!: string;
  @ApiProperty() waiting!: number;
  @ApiProperty() delayed!: number;
  @ApiProperty() active!: number;
  @ApiProperty() dead!: number;
  @ApiProperty() oldest_age_ms!: number;
  @ApiProperty() paused!: boolean;
  @ApiProperty({ description: 'A running total.' }) enqueued!: number;
  @ApiProperty({ description: 'A running total.' }) completed!: number;
  @ApiProperty({ type: [ConsumerView] }) consumers!: ConsumerView[];
}

export class QueueList {
  @ApiProperty({ type: [QueueView] }) data!: QueueView[];
}

class CauseView {
  @ApiProperty() cause!: string;
  @ApiProperty() label!: string;
  @ApiProperty() count!: number;
}

export class CauseList {
  @ApiProperty({ type: [CauseView] }) data!: CauseView[];
}

class ErrorView {
  @ApiProperty() name!: string;
  @ApiProperty() message!: string;
  @ApiPropertyOptional() stack?: string;
}

class DeadLetterView {
  @ApiProperty() id!: string;
  @ApiProperty() failed_at!: Date;
  @ApiProperty() enqueued_at!: Date;
  @ApiProperty() attempts!: number;
  @ApiProperty() error!: ErrorView;
  @ApiProperty() cause!: string;
  @ApiProperty() bytes!: number;
  @ApiProperty({ description: 'The first 4 kB of the payload, as text.' }) preview!: string;
}

export class DeadLetterPage {
  @ApiProperty({ type: [DeadLetterView] }) data!: DeadLetterView[];
  @ApiProperty({ type: String, nullable: true }) next_cursor!: string | null;
}

export class CountView {
  @ApiProperty() count!: number;
}
