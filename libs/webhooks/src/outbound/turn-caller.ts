import { Injectable } from '@nestjs/common';
import { QueueRecord, RedisQueueClient } from '#platform';
import { OUTBOUND_TURNS_QUEUE, type OutboundTurn } from '#topology';
import type { Endpoint } from '../storage/entities.js';

const TIMER_GRAIN_MS = 250;

type NextTurn = Pick<Endpoint, 'seq' | 'turn'>;

/** Asks for an endpoint's turn. The order key lets one turn run at a time, over all replicas. */
@Injectable()
export class TurnCaller {
  constructor(private readonly queue: RedisQueueClient) {}

  /**
   * `turn` must have been read after the deliveries were committed. A turn raises that number before it
   * looks for deliveries, so all calls until then can collapse into one message and none is missed.
   */
  async call(endpoint: NextTurn): Promise<void> {
    await this.enqueue({ endpoint: endpoint.seq, turn: Number(endpoint.turn) }, turnId(endpoint));
  }

  async callAt(endpoint: number, due: Date, now: Date): Promise<void> {
    const at = Math.ceil(due.getTime() / TIMER_GRAIN_MS) * TIMER_GRAIN_MS;
    await this.enqueue({ endpoint }, `${endpoint}@${at}`, at - now.getTime());
  }

  async isDeadLetter(endpoint: NextTurn): Promise<boolean> {
    return (await this.queue.lookup(OUTBOUND_TURNS_QUEUE, turnId(endpoint)))?.state === 'dead';
  }

  private enqueue(turn: OutboundTurn, id: string, delay?: number): Promise<unknown> {
    const record = new QueueRecord(turn, { id, delay, orderKey: String(turn.endpoint) });
    return this.queue.enqueue(OUTBOUND_TURNS_QUEUE, record);
  }
}

function turnId({ seq, turn }: NextTurn): string {
  return `${seq}#${turn}`;
}
