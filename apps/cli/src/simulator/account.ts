import { randomBytes } from 'node:crypto';
import { appendFileSync, readFileSync } from 'node:fs';
import type { AnyObject, Intent } from './objects.js';
import { faultReply, type Reply } from './reply.js';
import { type Faults, type Script, SCRIPTS } from './scripts.js';

export interface AccountOptions {
  stateFile?: string;
  /** How long a script's `later` takes. */
  laterMs: number;
  onEvent(type: string, object: AnyObject): void;
}

type Kind = AnyObject['object'];
type Of<K extends Kind> = Extract<AnyObject, { object: K }>;

/** What the simulated Stripe account holds, with the timers and faults of its scripts. */
export class Account {
  private readonly byId = new Map<string, AnyObject>();
  /** Intents by their payment's id, and refunds and disputes by their intent's. */
  private readonly byParent = new Map<string, AnyObject[]>();
  private readonly injected = new Set<string>();
  private readonly timers = new Set<NodeJS.Timeout>();

  constructor(private readonly options: AccountOptions) {
    if (options.stateFile) this.restore(options.stateFile);
  }

  get<K extends Kind>(kind: K, id: string | null): Of<K> | undefined {
    const object = this.byId.get(id ?? '');
    return object?.object === kind ? (object as Of<K>) : undefined;
  }

  /** Oldest first. */
  all<K extends Kind>(kind: K, parent?: string): Of<K>[] {
    const objects = parent === undefined ? [...this.byId.values()] : (this.byParent.get(parent) ?? []);
    return objects.filter((object): object is Of<K> => object.object === kind);
  }

  /** Keeps a new or changed object, and sends its event unless its script is silent. */
  save(object: AnyObject, event?: string): void {
    if (!this.byId.has(object.id)) this.index(object);
    // The line break comes first, so that a line cut short by a crash damages no other.
    if (this.options.stateFile) appendFileSync(this.options.stateFile, `\n${JSON.stringify(object)};`);
    const intent =
      object.object === 'payment_intent' ? object : this.get('payment_intent', object.payment_intent)!;
    if (event && !scriptOf(intent).silent) this.options.onEvent(event, object);
  }

  /** Runs a request, with its faults if none has been injected under that name yet. */
  withFaults(name: string, faults: Faults | undefined, run: () => Reply): Reply {
    if (!faults || this.injected.has(name)) return run();
    this.injected.add(name);
    if (faults.after) return faultReply(faults.after, run());
    const reply = faultReply(faults.before!);
    return faults.before === 500 ? reply : { ...reply, unsaved: true };
  }

  later(action: () => void): void {
    const timer = setTimeout(() => {
      this.timers.delete(timer);
      action();
    }, this.options.laterMs);
    this.timers.add(timer);
  }

  close(): void {
    this.timers.forEach(clearTimeout);
  }

  private index(object: AnyObject): void {
    this.byId.set(object.id, object);
    const parent = object.object === 'payment_intent' ? object.metadata.paybelt_id : object.payment_intent;
    this.byParent.set(parent, [...(this.byParent.get(parent) ?? []), object]);
  }

  private restore(file: string): void {
    const saved = readFileSync(file, { encoding: 'utf8', flag: 'a+' })
      .split('\n')
      .filter((line) => line.endsWith('};'))
      .map((line) => JSON.parse(line.slice(0, -1)) as AnyObject);
    for (const object of new Map(saved.map((state) => [state.id, state])).values()) this.index(object);
  }
}

export function scriptOf(intent: Intent): Script {
  return SCRIPTS.get(intent.payment_method)!;
}

export function newId(prefix: string): string {
  return `${prefix}_${randomBytes(12).toString('hex')}`;
}

export function unixTime(): number {
  return Math.floor(Date.now() / 1000);
}
