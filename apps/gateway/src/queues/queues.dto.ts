import { ApiProperty } from '@nestjs/swagger';
import type { QueueStats } from '#queue';
import { isFrozen, QUEUE_STATES, type QueueState, stateOf } from './queue-state.js';

class ConsumerView {
  @ApiProperty() id!: string;
  @ApiProperty({ description: 'Messages that it is running.' }) active!: number;
  @ApiProperty({ description: 'It is connected, but has shown no life for 10 seconds.' }) frozen!: boolean;
}

export class QueueView {
  @ApiProperty() queue!: string;
  @ApiProperty({ enum: QUEUE_STATES }) state!: QueueState;
  @ApiProperty() waiting!: number;
  @ApiProperty() delayed!: number;
  @ApiProperty() active!: number;
  @ApiProperty() dead!: number;
  @ApiProperty({ description: 'The age of the oldest message that is waiting or running.' })
  oldest_age_ms!: number;
  @ApiProperty() paused!: boolean;
  @ApiProperty({ description: 'A running total.' }) enqueued!: number;
  @ApiProperty({ description: 'A running total.' }) completed!: number;
  @ApiProperty({ description: 'A running total.' }) failed_attempts!: number;
  @ApiProperty({ description: 'Dead letters that were deleted to keep room in Redis. A running total.' })
  dropped_dead_letters!: number;
  @ApiProperty({ type: [ConsumerView] }) consumers!: ConsumerView[];
}

export class CountView {
  @ApiProperty() count!: number;
}

export function toQueueView(stats: QueueStats): QueueView {
  const { queue, waiting, delayed, active, dead, paused, enqueued, completed, consumers } = stats;
  return {
    queue,
    state: stateOf(stats),
    waiting,
    delayed,
    active,
    dead,
    oldest_age_ms: stats.oldestAgeMs,
    paused,
    enqueued,
    completed,
    failed_attempts: stats.failedAttempts,
    dropped_dead_letters: stats.droppedDeadLetters,
    consumers: consumers.map((each) => ({ id: each.id, active: each.active, frozen: isFrozen(each) })),
  };
}
