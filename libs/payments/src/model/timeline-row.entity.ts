import { Column, Entity, PrimaryColumn } from 'typeorm';
import type { TimelineEntry } from './timeline.js';

@Entity('payment_events')
export class TimelineRow {
  @PrimaryColumn('bigint')
  payment_id!: string;

  @PrimaryColumn('int', { unsigned: true })
  revision!: number;

  @Column('datetime', { precision: 3 })
  happened_at!: Date;

  @Column('simple-json')
  entry!: TimelineEntry;
}
