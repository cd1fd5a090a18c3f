import { Injectable, Logger } from '@nestjs/common';
import type { OutboundTurn } from '#topology';
import { standard } from '../schemes/standard.js';
import { Backlog, type EndpointState } from './backlog.js';
import { Courier, type Target } from './courier.js';
import { OutboundSettings } from './outbound-settings.js';
import { Turn } from './turn.js';
import { TurnCaller } from './turn-caller.js';

/** A turn starts no call after this long, so that a busy endpoint can move to another replica. */
export const LONGEST_TURN_MS = 300_000;

/** Runs an endpoint's turn, and asks for its next one. */
@Injectable()
export class Sender {
  private readonly logger = new Logger('Outbound');
  private readonly targets = new Map<number, { from: EndpointState; target?: Target }>();

  constructor(
    private readonly backlog: Backlog,
    private readonly courier: Courier,
    private readonly caller: TurnCaller,
    private readonly settings: OutboundSettings,
  ) {}

  /** Gives false when this replica cannot decrypt the endpoint's secret, and so has sent nothing. */
  async takeTurn(request: OutboundTurn, mayContinue: () => boolean): Promise<boolean> {
    const deadline = Date.now() + LONGEST_TURN_MS;
    let wasEnabled = false;
    const endpoint = await new Turn({
      backlog: this.backlog,
      courier: this.courier,
      window: this.settings.concurrency,
      mayContinue: () => Date.now() < deadline && mayContinue(),
      aim: (state) => {
        wasEnabled ||= state.status === 'enabled';
        return state.status === 'enabled' ? this.targetOf(state) : undefined;
      },
    }).run(request);

    if (wasEnabled && endpoint?.status === 'disabled') {
      this.logger.warn('Endpoint disabled', { endpoint_id: endpoint.id, reason: endpoint.disabled_reason });
    }
    if (endpoint?.status !== 'enabled' || !endpoint.next_due) return true;
    if (!this.targetOf(endpoint)) return false;
    if (endpoint.next_due <= endpoint.now) await this.caller.call(endpoint);
    else await this.caller.callAt(endpoint.seq, endpoint.next_due, endpoint.now);
    return true;
  }

  private targetOf(endpoint: EndpointState): Target | undefined {
    const known = this.targets.get(endpoint.seq);
    if (known && aimsAlike(known.from, endpoint)) return known.target;

    const [secret, previous] = [endpoint.secret, endpoint.previous_secret].map(
      (sealed) => sealed && this.settings.secrets.open(sealed, endpoint.id),
    );
    const keys = [secret, previous].flatMap((text) => (text ? standard.key!(text) : []));
    const target = secret ? { endpoint: endpoint.seq, url: new URL(endpoint.url), keys } : undefined;
    if (!target) {
      this.logger.error("SECRETS_KEY does not decrypt an endpoint's secret, so its deliveries wait", {
        endpoint_id: endpoint.id,
      });
    }
    this.targets.set(endpoint.seq, { from: endpoint, target });
    return target;
  }
}

function aimsAlike(a: EndpointState, b: EndpointState): boolean {
  return a.url === b.url && a.secret.equals(b.secret) && !a.previous_secret === !b.previous_secret;
}
