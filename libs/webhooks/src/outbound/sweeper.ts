import { Injectable } from '@nestjs/common';
import { Database } from '#platform';
import type { Endpoint } from '../storage/entities.js';
import { beginTurn } from './backlog.js';
import { Dispatcher } from './dispatcher.js';
import { OutboundSettings } from './outbound-settings.js';
import { Subscription } from './subscription.js';
import { TurnCaller } from './turn-caller.js';

/** Rebuilds from MySQL all that outbound delivery keeps in Redis, and moves secrets to the current key. */
@Injectable()
export class Sweeper {
  constructor(
    private readonly database: Database,
    private readonly subscription: Subscription,
    private readonly dispatcher: Dispatcher,
    private readonly caller: TurnCaller,
    private readonly settings: OutboundSettings,
  ) {}

  async sweep(): Promise<void> {
    await this.subscription.restore();
    const endpoints = await this.database.query<Endpoint[]>(
      `SELECT * FROM outbound_endpoints WHERE status <> 'deleted'`,
    );
    if (endpoints.length === 0) return;
    for (const endpoint of endpoints) {
      // A dead letter keeps its id, and would swallow every later call for that turn.
      if (await this.caller.isDeadLetter(endpoint))
        await this.database.query(beginTurn(endpoint.seq, Number(endpoint.turn)));
      await this.reseal(endpoint, 'secret');
      await this.reseal(endpoint, 'previous_secret');
    }
    await this.dispatcher.callTurns(endpoints.map(({ seq }) => seq));
  }

  private async reseal(endpoint: Endpoint, column: 'secret' | 'previous_secret'): Promise<void> {
    const sealed = endpoint[column];
    const fresh = sealed && this.settings.secrets.reseal(sealed, endpoint.id);
    if (!fresh) return;
    await this.database.query(`UPDATE outbound_endpoints SET ${column} = ? WHERE seq = ? AND ${column} = ?`, [
      fresh,
      endpoint.seq,
      sealed,
    ]);
  }
}
