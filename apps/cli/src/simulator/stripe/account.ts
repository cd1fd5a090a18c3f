import type { Scenario } from '../scenario.js';
import { newId, Store } from '../store.js';
import type { AnyObject, EventType, Intent, Transaction } from './objects.js';
import { type Script, SCRIPTS } from './scripts.js';

export interface AccountOptions {
  id: string;
  livemode: boolean;
  stateFile?: string;
  onEvent(type: EventType, object: AnyObject): void;
}

export type Kind = AnyObject['object'];
type Of<K extends Kind> = Extract<AnyObject, { object: K }>;

/** What the simulated Stripe account holds. */
export class Account {
  /** Makes a Refund of the part of an authorization that is not captured, as API versions before 2025-03-31 do. */
  listsReleasesAsRefunds = false;
  private readonly store: Store<AnyObject>;

  constructor(
    readonly options: AccountOptions,
    readonly scenario: Scenario,
  ) {
    this.store = new Store(
      (object) => [object.object, `${object.object} ${parentOf(object)}`],
      options.stateFile,
    );
  }

  find(id: string): AnyObject | undefined {
    return this.store.get(id);
  }

  get<K extends Kind>(kind: K, id: string | null | undefined): Of<K> | undefined {
    const object = this.store.get(id);
    return object?.object === kind ? (object as Of<K>) : undefined;
  }

  /** Oldest first. The parent of an intent or a session is its payment, and that of a refund or a dispute its intent. */
  all<K extends Kind>(kind: K, parent?: string | null): Of<K>[] {
    return this.store.group(parent === undefined ? kind : `${kind} ${parent}`) as Of<K>[];
  }

  /** Keeps a new or changed object, and sends its event unless its script is silent. */
  save<Saved extends AnyObject>(object: Saved, event?: EventType): Saved {
    this.store.save(object);
    const intent = this.get('payment_intent', 'payment_intent' in object ? object.payment_intent : object.id);
    if (event && !(intent && scriptOf(intent).silent)) this.options.onEvent(event, object);
    return object;
  }

  /** Changes the balance. */
  book(
    fields: Pick<Transaction, 'type' | 'reporting_category' | 'amount' | 'currency' | 'source'>,
    fee = 0,
  ): Transaction {
    const net = fields.amount - fee;
    return this.save({
      id: newId('txn'),
      object: 'balance_transaction',
      created: unixTime(),
      ...fields,
      fee,
      net,
    });
  }
}

function parentOf(object: AnyObject): string | null | undefined {
  if (object.object === 'payment_intent') return object.metadata.paybelt_id;
  if (object.object === 'checkout.session') return object.client_reference_id;
  return 'payment_intent' in object ? object.payment_intent : undefined;
}

export function scriptOf(intent: Intent): Script {
  return SCRIPTS.get(intent.payment_method ?? '') ?? { result: 'paid' };
}

export function unixTime(): number {
  return Math.floor(Date.now() / 1000);
}
